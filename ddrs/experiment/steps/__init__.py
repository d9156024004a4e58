"""The kinds of step, and their fingerprints.

A step's name is a readable label, whose first word is its rule, and a hash of all that can change
its result. It refers to the steps before it by their names, so their hashes are part of its own.
"""

from ddrs.experiment.steps.corpora import CorpusStep
from ddrs.experiment.steps.measures import MeasureStep
from ddrs.experiment.steps.models import ModelStep

Step = CorpusStep | ModelStep | MeasureStep
