"""Pretrained translation models, from the Hugging Face hub or a folder, run in CTranslate2."""
