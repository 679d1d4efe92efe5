"""The `scenemem` command. Modules here import torch only once their arguments have parsed."""
