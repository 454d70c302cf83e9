"""What a crowd predicts: the link, loss, decision and scores of each task. Only `reading` needs more than numpy."""
