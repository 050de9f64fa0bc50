"""What a run ends with: a verdict in plain words, and one page that is safe to share."""

from frugan.report.assessment import Assessment, History
from frugan.report.page import render
from frugan.report.verdict import Sentence, verdict

__all__ = ["Assessment", "History", "Sentence", "render", "verdict"]
