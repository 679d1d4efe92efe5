"""How each kind of model learns. `pretrain.kinds` lists them."""
