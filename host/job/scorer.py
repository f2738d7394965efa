"""The weights by which fits are scored. They are the same for every job, and come from benchmarks/fit_scorer.py."""

import json
from pathlib import Path

import numpy as np

from occam.host.job.explanation import CUES, FitScorer

FILE = Path(__file__).with_name("scorer.json")

_ROWS = json.loads(FILE.read_bytes())
SCORER = FitScorer(np.array([_ROWS[name] for name in (*CUES, "bias")]), np.array(_ROWS["output"]))
