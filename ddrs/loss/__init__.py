"""Multi-reference CTC and the DDRS objectives, for any trainer. Needs torch alone."""

from ddrs.loss.ctc import reference_log_probs
from ddrs.loss.selection import ddrs_loss

__all__ = ["ddrs_loss", "reference_log_probs"]
