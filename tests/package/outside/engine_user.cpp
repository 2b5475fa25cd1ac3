#include <stepscope/engine.hpp>

using namespace stepscope;

int main() {
  nn::Sequential model{nn::Linear{4, 4}, nn::ReLU{}};
  optim::Adam adam{model.parameters(), {.learning_rate = 0.1}};
  for (int step = 0; step < 3; ++step) {
    adam.zero_grad();
    mse_loss(model(eye(4)), eye(4)).backward();
    adam.step();
  }
}
