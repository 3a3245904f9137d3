// Times llama.cpp on the workloads of `throwback bench --replay`, at the best of a few settings.
//     peer_replay MODEL.gguf TREES.jsonl PROMPT_TOKENS TUNING_TREES
//
// Every doubt goes its way: it draws no tokens, shares or copies a prompt's cache instead of computing it again, and
// with separate caches is told how long each answer will be.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <fstream>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "llama.h"
#include "nlohmann/json.hpp"

using Tokens = std::vector<llama_token>;

constexpr int BATCH_ROWS = 2048, MOST_SEQUENCES = 256, DECODE_STEPS = 15, TRIALS = 3;

struct Tree {
  Tokens prompt;
  std::vector<Tokens> samples;
};

struct Settings {
  bool is_unified;
  int prompts_at_once;
};

template <class Work>
double seconds_of(Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

[[noreturn]] void fail(const char* problem) {
  fprintf(stderr, "error: %s\n", problem);
  exit(1);
}

// A context, and the rows that wait for its next pass.
class Decoder {
 public:
  Decoder(llama_model* model, int cells, int sequences, bool is_unified) {
    llama_context_params settings = llama_context_default_params();
    settings.n_ctx = cells;
    settings.n_seq_max = sequences;
    settings.kv_unified = is_unified;
    settings.n_batch = settings.n_ubatch = std::min(BATCH_ROWS, cells);
    settings.n_threads = settings.n_threads_batch = std::thread::hardware_concurrency();
    context = llama_init_from_model(model, settings);
  }

  ~Decoder() { llama_batch_free(batch), llama_free(context); }

  bool fits() const { return context; }
  llama_memory_t memory() const { return llama_get_memory(context); }

  void add(llama_token token, int position, int sequence, bool wants_logits) {
    if (batch.n_tokens == BATCH_ROWS) flush();
    const int row = batch.n_tokens++;
    batch.token[row] = token;
    batch.pos[row] = position;
    batch.n_seq_id[row] = 1;
    batch.seq_id[row][0] = sequence;
    batch.logits[row] = wants_logits;
  }

  void add_prompt(const Tokens& prompt, int sequence) {
    for (size_t index = 0; index < prompt.size(); index++) add(prompt[index], index, sequence, index + 1 == prompt.size());
  }

  void flush() {
    if (batch.n_tokens && llama_decode(context, batch) != 0) fail("llama.cpp cannot decode a batch");
    llama_synchronize(context);
    batch.n_tokens = 0;
  }

 private:
  llama_context* context;
  llama_batch batch = llama_batch_init(BATCH_ROWS, 0, 1);
};

void time_phases(llama_model* model, int prompt_tokens) {
  Decoder decoder(model, prompt_tokens + DECODE_STEPS, 1, true);
  if (!decoder.fits()) fail("llama.cpp has no room for one sequence");
  double prefill = INFINITY, decode = INFINITY;
  for (int trial = 0; trial < TRIALS; trial++) {
    llama_memory_clear(decoder.memory(), false);
    prefill = std::min(prefill, seconds_of([&] { decoder.add_prompt(Tokens(prompt_tokens, 1), 0), decoder.flush(); }));
    decode = std::min(decode, seconds_of([&] {
      for (int step = 0; step < DECODE_STEPS; step++) decoder.add(1, prompt_tokens + step, 0, true), decoder.flush();
    }));
  }
  printf("prefill of %d: %.1f tokens/s\ndecode of 1: %.1f tokens/s\n", prompt_tokens, prompt_tokens / prefill, DECODE_STEPS / decode);
}

struct Answer {
  const Tree* tree;
  const Tokens* tokens;
  int sequence;
  size_t done;
};

// Infinite if the settings do not fit the device.
double replay(llama_model* model, const std::vector<Tree>& trees, Settings settings) {
  size_t prompt = 0, answer = 0, samples = 0;
  for (const Tree& tree : trees) {
    prompt = std::max(prompt, tree.prompt.size()), samples = std::max(samples, tree.samples.size());
    for (const Tokens& tokens : tree.samples) answer = std::max(answer, tokens.size());
  }
  const int sequences = settings.prompts_at_once * samples;
  // A unified cache takes a new prompt as soon as there are sequences for it, while older ones are still held.
  const int cells = sequences * answer + (settings.is_unified ? 4 * settings.prompts_at_once : sequences) * prompt;
  if (sequences > MOST_SEQUENCES) return INFINITY;
  Decoder decoder(model, cells, sequences, settings.is_unified);
  if (!decoder.fits()) return INFINITY;

  std::vector<Answer> running;
  std::vector<int> idle(sequences);
  for (int sequence = 0; sequence < sequences; sequence++) idle[sequence] = sequence;
  return seconds_of([&] {
    for (auto next = trees.begin(); next != trees.end() || !running.empty();) {
      // Separate caches are batched only over consecutive sequences, so they start together, longest first.
      std::vector<Answer> starting;
      for (; next != trees.end() && (settings.is_unified || running.empty()); next++) {
        if (starting.size() + next->samples.size() > idle.size()) break;
        for (const Tokens& tokens : next->samples) starting.push_back({&*next, &tokens, 0, 0});
      }
      std::stable_sort(starting.begin(), starting.end(), [](auto& a, auto& b) { return a.tokens->size() > b.tokens->size(); });
      std::sort(idle.rbegin(), idle.rend());
      for (Answer& it : starting) it.sequence = idle.back(), idle.pop_back();
      const auto first_of = [&](const Answer& it) {
        return std::find_if(starting.begin(), starting.end(), [&](auto& other) { return other.tree == it.tree; })->sequence;
      };

      for (Answer& it : running) {
        decoder.add((*it.tokens)[it.done], it.tree->prompt.size() + it.done, it.sequence, true), it.done++;
      }
      for (const Answer& it : starting) {
        if (it.sequence != first_of(it)) continue;
        decoder.add_prompt(it.tree->prompt, it.sequence);
        if (!settings.is_unified) decoder.flush();
      }
      decoder.flush();
      for (const Answer& it : starting) {
        if (it.sequence != first_of(it)) llama_memory_seq_cp(decoder.memory(), first_of(it), it.sequence, -1, -1);
        running.push_back(it);
      }

      const auto ended = std::stable_partition(running.begin(), running.end(), [](auto& it) { return it.done < it.tokens->size(); });
      std::for_each(ended, running.end(), [&](const Answer& it) {
        llama_memory_seq_rm(decoder.memory(), it.sequence, -1, -1), idle.push_back(it.sequence);
      });
      running.erase(ended, running.end());
    }
  });
}

double time_replay(llama_model* model, const std::vector<Tree>& trees, Settings settings, const char* label) {
  const double seconds = replay(model, trees, settings);
  printf("%s of %zu prompts, %d at once, %s cache: %.2f s\n", label, trees.size(), settings.prompts_at_once,
         settings.is_unified ? "unified" : "separate", seconds);
  fflush(stdout);
  return seconds;
}

int main(int argc, char** argv) {
  if (argc != 5) fail("usage: peer_replay MODEL.gguf TREES.jsonl PROMPT_TOKENS TUNING_TREES");
  std::vector<Tree> trees;
  std::ifstream file(argv[2]);
  for (std::string line; std::getline(file, line);) {
    const auto json = nlohmann::json::parse(line);
    trees.push_back({json.at("prompt").get<Tokens>(), json.at("samples").get<std::vector<Tokens>>()});
  }
  llama_log_set([](ggml_log_level level, const char* text, void*) { if (level == GGML_LOG_LEVEL_ERROR) fputs(text, stderr); }, nullptr);
  llama_backend_init();
  llama_model_params placement = llama_model_default_params();
  placement.n_gpu_layers = 999;
  llama_model* model = llama_model_load_from_file(argv[1], placement);
  if (!model) fail("llama.cpp cannot load the model");

  time_phases(model, std::stoi(argv[3]));
  if (trees.empty()) return 0;
  const std::vector<Tree> few(trees.begin(), trees.begin() + std::min(trees.size(), std::stoul(argv[4])));
  Settings best{};
  double least = INFINITY;
  for (Settings settings : {Settings{true, 6}, {true, 12}, {true, 25}, {false, 25}}) {
    settings.prompts_at_once = std::min<int>(settings.prompts_at_once, few.size());
    const double seconds = time_replay(model, few, settings, "Trial");
    if (seconds < least) least = seconds, best = settings;
  }
  if (std::isinf(least)) fail("no setting of llama.cpp fits the device");
  time_replay(model, trees, best, "Replay");
}
