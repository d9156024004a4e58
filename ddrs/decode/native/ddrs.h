// The native engine: a CTC or autoregressive model in int8 on a CPU, from source ids to target ids.
//
//   translate.c  checks a batch, and takes it through the rest in groups of sentences
//   model.c      loads and checks the weights
//   forward.c    the Transformer, as in ddrs/model/layers.py
//   steps.c      its steps, in parts for the threads of team.c
//   kernels/     their arithmetic, which kernels.c compiles once for each instruction set
//   search.c     CTC's greedy search and prefix search, with lm.c and cues.c
//   writer.c     the autoregressive beam search, with the same two
//   decoder.c    its steps through the decoder, and the key-value cache
//
// A function that can fail returns a message, which lasts until the thread's next call, or NULL.
#pragma once

#include <stdint.h>

#define EXPORT __attribute__((visibility("default")))

enum { BLANK, BEGIN, END, UNKNOWN, SPECIALS };  // as in ddrs/text/symbols.py

typedef struct {
    int32_t source_vocabulary, vocabulary, max_length;
    int32_t width, heads, feedforward, encoder_layers, decoder_layers, frames_per_token;
    int32_t local_mixing;          // the window, or 0
    int32_t pre_norm, gelu, split;  // or else post-norm, ReLU and the uniform copy
    int32_t autoregressive;         // or else CTC
    int32_t max_output, writes_unknown;  // of ddrs/model/folder.py's Blueprint; 0 for None
} Shape;

typedef struct {
    uint64_t key;
    float log_prob, backoff;
} Slot;

// ddrs/decode/lm/table.py. The slots are not copied, and must outlive whatever uses them.
typedef struct {
    const void *slots;  // Slots, or 8 bytes each if the table is compact
    int64_t size;
    int32_t order, compact;
} Lm;

// ddrs/decode/features.py. Like an LM's slots, the arrays are not copied.
typedef struct {
    double sharpness, blank, word, prior, lexical, copied, unseen, repeat;
    const uint8_t *shapes;    // [vocabulary], or NULL for a search without features
    const float *surprisals;  // [vocabulary]
    const int32_t *links;     // [vocabulary, per_token], as are the chances
    const float *chances;
    int32_t vocabulary, per_token;
} Features;

typedef struct {
    int32_t beam;        // 0 for CTC's greedy search
    int32_t candidates;  // of each frame, or of each hypothesis for the LM
    float blank_penalty;
    float margin;  // this and the rest are PrefixSearch's
    double share, alpha, beta;
    Lm lm;
    float length_penalty;  // of an autoregressive model
    Features features;
} Search;

typedef struct {
    int32_t used, frequent, per_token;
} ShortlistSize;

typedef struct {
    float logit;
    int32_t id;
} Candidate;

// A sentence of n ids has frames_per_token * (n + 2) frames, and at most as many output ids.
// An autoregressive model writes at most max_output or 2 n + 10, and fills in no lattices.
typedef struct {
    int64_t sentences, source_size, output_size;
    const int32_t *source, *source_lengths;  // sentences lie end to end, as do the outputs
    int32_t *output, *output_lengths;
    float *log_probs;     // [sentences] or NULL: of each likeliest alignment, or of each output
    Candidate *lattices;  // [output_size, candidates] or NULL: each frame's best, in falling order
} Batch;

typedef enum { FLOAT32, INT8, INT32 } Type;

// The array of this name if it has this type and [rows, columns] elements, or else NULL.
typedef const void *Fetch(const char *name, Type type, int64_t rows, int64_t columns);

typedef struct Model Model;

// The instruction sets that this CPU can run, fastest first, and NULL after the last.
EXPORT const char *ddrs_path(int32_t index);

EXPORT const char *ddrs_load(const Shape *shape, const ShortlistSize *shortlist,
                             const Search *search, const char *path, Fetch *fetch, Model **model);
EXPORT void ddrs_free(Model *model);

// Several threads may call this at once. A batch of one sentence is shared among `threads`.
EXPORT const char *ddrs_translate(Model *model, const Batch *batch, int32_t threads);

// The search alone, over [frames, candidates]. `output` has room for `frames` ids.
EXPORT const char *ddrs_search(const Search *search, const Candidate *lattice, int32_t frames,
                               const int32_t *source, int32_t source_length, int32_t *output,
                               int32_t *length);
