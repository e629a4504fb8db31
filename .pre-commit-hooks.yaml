# Both always run, because pre-commit does not count a deleted file as a changed one.
- id: tf-fingerprint-verify
  name: Models are whole
  description: Refuses a damaged model. Give the folder of your models in `args`.
  language: python
  entry: tf-fingerprint scan --verify --allow-unrecorded
  args: [models]
  pass_filenames: false
  always_run: true
- id: tf-fingerprint-lock
  name: Models match their lock file
  description: Refuses a stale lock file. Give the lock file and then the folder in `args`.
  language: python
  entry: python -m tf_fingerprint_ext.cli.pre_commit
  args: [models.lock, models]
  pass_filenames: false
  always_run: true
