"""The transformers of BM (Meng et al., ECCV 2024). Tokens are a feature map's positions, with no position encoding."""

from functools import partial

from timm.layers import DropPath, Mlp
from torch import Tensor, nn

from heatcount.training.models.blocks import conv
from heatcount.training.models.vgg import kaiming_init

_DROPOUT = 0.1
_SKIP_CHANCES = (0.0, 0.1)
_layer_norm = partial(nn.LayerNorm, eps=1e-6)


class Attention(nn.Module):
    """Multi-head attention of `tokens` to `source`, both `[batch, positions, width]`."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query = nn.Linear(width, width)
        self.key = nn.Linear(width, width)
        self.value = nn.Linear(width, width)
        self.output = nn.Linear(width, width)
        self.dropout = nn.Dropout(_DROPOUT)

    def forward(self, tokens: Tensor, source: Tensor) -> Tensor:
        query = self.query(tokens)
        key = self.key(source)
        value = self.value(source)
        query = self._split_heads(query)
        key = self._split_heads(key)
        value = self._split_heads(value)
        dropout = self.dropout.p if self.training else 0.0
        attended = nn.functional.scaled_dot_product_attention(query, key, value, dropout_p=dropout)
        merged_heads = attended.transpose(1, 2).flatten(2)
        return self.dropout(self.output(merged_heads))

    def _split_heads(self, tokens: Tensor) -> Tensor:
        """`[batch, positions, width]` to `[batch, heads, positions, width / heads]`."""
        return tokens.unflatten(2, (self.heads, -1)).transpose(1, 2)


class TransformerLayer(nn.Module):
    """Pre-norm. Tokens attend to each other, or to a `source` that the caller has normalised."""

    def __init__(self, width: int, heads: int, skip_chance: float = 0.0) -> None:
        super().__init__()
        self.attention_norm = _layer_norm(width)
        self.attention = Attention(width, heads)
        self.mlp_norm = _layer_norm(width)
        self.mlp = Mlp(width, 4 * width, drop=_DROPOUT)
        self.stochastic_depth = DropPath(skip_chance)

    def forward(self, tokens: Tensor, source: Tensor | None = None) -> Tensor:
        queries = self.attention_norm(tokens)
        if source is None:
            source = queries
        tokens = tokens + self.stochastic_depth(self.attention(queries, source))
        return tokens + self.stochastic_depth(self.mlp(self.mlp_norm(tokens)))


class SelfTransformer(nn.Module):
    """Follows the trunk, and sees one image at a time."""

    def __init__(self, inputs: int, width: int, heads: int) -> None:
        super().__init__()
        self.project = kaiming_init(conv(inputs, width, 1))
        self.layers = nn.Sequential(*(TransformerLayer(width, heads, chance) for chance in _SKIP_CHANCES))
        self.norm = _layer_norm(width)
        for layer in self.modules():
            if isinstance(layer, nn.Linear):
                nn.init.normal_(layer.weight, std=0.01)
                nn.init.zeros_(layer.bias)

    def forward(self, features: Tensor) -> Tensor:
        tokens = _as_tokens(self.project(features))
        tokens = self.norm(self.layers(tokens))
        return _as_map(tokens, features)


class CrossTransformer(nn.Module):
    """Queries come from `features`; keys and values from `source`."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.source_norm = _layer_norm(width)
        self.layer = TransformerLayer(width, heads)
        self.norm = _layer_norm(width)

    def forward(self, features: Tensor, source: Tensor) -> Tensor:
        tokens = _as_tokens(features)
        source_tokens = self.source_norm(_as_tokens(source))
        tokens = self.norm(self.layer(tokens, source_tokens))
        return _as_map(tokens, features)


def _as_tokens(features: Tensor) -> Tensor:
    return features.permute(0, 2, 3, 1).flatten(1, 2)


def _as_map(tokens: Tensor, like: Tensor) -> Tensor:
    return tokens.unflatten(1, like.shape[2:]).permute(0, 3, 1, 2)
