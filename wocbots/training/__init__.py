"""The pipeline that takes agents through the stages of training, whatever learners they have."""
