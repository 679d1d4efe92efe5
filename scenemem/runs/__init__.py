"""What both training stages share: budgets, run folders, checkpoints and the trainer."""
