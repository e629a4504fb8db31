"""Pairs of tiny, briefly trained models for the group `verdicts`. The labels are model-labelled."""
