// Writes llama.cpp's logits at every position of the token ids on standard input.
//     peer_logits MODEL.gguf OUT.f32
#include <fstream>
#include <iostream>
#include <iterator>
#include <thread>
#include <vector>

#include "llama.h"

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const std::vector<llama_token> tokens{std::istream_iterator<llama_token>(std::cin), {}};
  llama_log_set([](ggml_log_level, const char*, void*) {}, nullptr);
  llama_backend_init();
  llama_model* model = llama_model_load_from_file(argv[1], llama_model_default_params());
  if (!model) return 1;

  llama_context_params settings = llama_context_default_params();
  settings.n_ctx = settings.n_batch = tokens.size();
  settings.n_threads = settings.n_threads_batch = std::thread::hardware_concurrency();
  llama_context* context = llama_init_from_model(model, settings);
  llama_batch batch = llama_batch_init(tokens.size(), 0, 1);
  for (const llama_token token : tokens) {
    const int row = batch.n_tokens++;
    batch.token[row] = token;
    batch.pos[row] = row;
    batch.n_seq_id[row] = 1;
    batch.seq_id[row][0] = 0;
    batch.logits[row] = true;
  }
  if (!context || llama_decode(context, batch) != 0) return 1;

  const size_t floats = tokens.size() * llama_vocab_n_tokens(llama_model_get_vocab(model));
  std::ofstream out(argv[2], std::ios::binary);
  return !out.write(reinterpret_cast<const char*>(llama_get_logits(context)), floats * sizeof(float)).flush();
}
