"""Do synthetic images help a classifier? `frugan.trial.experiment.run_trial` finds out."""
