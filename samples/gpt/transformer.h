#pragma once

#include <stepscope/nn.hpp>
#include <stepscope/ops.hpp>

namespace samples {

using namespace stepscope;

struct TransformerSize {
  int context = 32;
  int width = 64;
  int heads = 4;
  int layers = 4;
};

inline constexpr TransformerSize tiny_transformer{
    .context = 8, .width = 16, .heads = 2, .layers = 1};
// Enough to keep a GPU busy with products.
inline constexpr TransformerSize large_transformer{
    .context = 256, .width = 1024, .heads = 16, .layers = 8};

// Predicts the next byte of a text from those before it.
struct Transformer : nn::Module<Transformer> {
  static constexpr int vocabulary = 256;

  struct Block : nn::Module<Block> {
    nn::LayerNorm norm;
    nn::Linear qkv;
    nn::PackedAttention attend;
    nn::Linear project;
    nn::Sequential mlp;

    Block(int width, int heads)
        : norm{width},
          qkv{width, 3 * width},
          attend{heads, {.is_causal = true}},
          project{width, width},
          mlp{nn::LayerNorm{width}, nn::Linear{width, 4 * width}, nn::GELU{},
              nn::Linear{4 * width, width}} {}

    nn::Members members() const override {
      return {{"norm", norm}, {"qkv", qkv}, {"attend", attend}, {"project", project}, {"mlp", mlp}};
    }

    Tensor forward(const Tensor& input) const {
      const Tensor mixed = input + project(attend(qkv(norm(input))));
      return mixed + mlp(mixed);
    }
  };

  nn::Embedding token;
  nn::Parameter position;
  nn::Sequential body;

  explicit Transformer(TransformerSize size = {})
      : token{vocabulary, size.width}, position{nn::Parameter::zeros({size.context, size.width})} {
    for (int layer = 0; layer < size.layers; ++layer) body.append(Block{size.width, size.heads});
    body.append(nn::LayerNorm{size.width}, nn::Linear{size.width, vocabulary});
  }

  nn::Members members() const override {
    return {{"token", token}, {"position", position}, {"body", body}};
  }

  // Returns the loss of predicting `next` from `text`. Both are [batch, context].
  Tensor forward(const Tensor& text, const Tensor& next) const {
    const Tensor logits = body(token(text) + position);
    return cross_entropy(flatten(logits, 0, 1), flatten(next));
  }
};

}  // namespace samples
