// The prefix search follows ddrs/decode/prefix_loops.py step by step, and finds the same sentences.
#include "search.h"

#include <math.h>
#include <string.h>

#include "cues.h"
#include "model.h"

// Its probabilities are those of its alignments that end in a blank and in its last word, times
// its words' weights. Two prefixes with the same key have the same words.
typedef struct {
    double blank, word;
    double weight;  // the exponential of the last word's score
    uint64_t key, parent_key;
    int32_t last, node;
} Prefix;

typedef struct {
    int32_t parent, word;
} Node;

struct Beam {
    Prefix *live, *pool;  // the pool has the live ones after this frame, and then their extensions
    int size, width;
    uint32_t *merged;  // a bit for each candidate that extends a live prefix to a live one
    double *totals;    // the probabilities of the best in the pool, in falling order
    int *chosen;       // and their places in it
    double least;      // what a prefix must exceed to join them
    double share;      // of the best one's probability, which a prefix must exceed to live
    Node *history;
    LmReader lm;
    Cues cues;
    Suffix *contexts;  // [nodes, order]
    int nodes, chosen_count;
};

typedef struct {
    const Candidate *best;
    double p[MOST_CANDIDATES];  // over the best one's
    double own[MOST_CANDIDATES];   // the part of a word's score that depends on no prefix
    double most[MOST_CANDIDATES];  // that its weight can be
    int count;
} Frame;

const char *check_search(const Search *s) {
    if (s->beam < 0 || s->beam > 1 << 16) return failure("the beam cannot be %d", s->beam);
    if (s->candidates < 2 || s->candidates > MOST_CANDIDATES)
        return failure("a frame must have from 2 to %d candidates", MOST_CANDIDATES);
    if (!(s->margin > 0 && s->share >= 0 && s->share < 1)) return "the search would prune all";
    if (!(s->blank_penalty >= 0 && s->alpha >= 0 && isfinite(s->alpha + s->beta)))
        return "a weight of the search is negative or not finite";
    if (s->beam && (!s->lm.slots || s->lm.size < 1 || s->lm.order < 1 || s->lm.order > 64))
        return "the language model's size or order is impossible";
    return check_features(&s->features);
}

Beam *new_beam(const Search *search, int frames, Arena *arena) {
    Beam *beam = allocate(arena, 1, sizeof *beam);
    if (!beam || !search->beam) return beam;
    size_t width = beam->width = search->beam, nodes = frames * width + 1;
    beam->share = search->share;
    if (nodes > INT32_MAX) arena->failed = true;
    beam->live = allocate(arena, width, sizeof(Prefix));
    beam->pool = allocate(arena, width * (search->candidates + 1), sizeof(Prefix));
    beam->merged = allocate(arena, width, sizeof(uint32_t));
    beam->totals = allocate(arena, width, sizeof(double));
    beam->chosen = allocate(arena, width, sizeof(int));
    beam->history = allocate(arena, nodes, sizeof(Node));
    beam->contexts = allocate(arena, nodes * search->lm.order, sizeof(Suffix));
    beam->lm = new_reader(search->lm, arena);
    beam->cues = new_cues(&search->features, arena);
    return beam;
}

static int greedy(float blank_penalty, const Candidate *lattice, int frames, int count,
                  int32_t *output) {
    int length = 0, previous = BLANK;
    for (int t = 0; t < frames; t++, lattice += count) {
        int id = lattice[0].id;
        if (id == BLANK && count > 1 && lattice[1].logit > lattice[0].logit - blank_penalty)
            id = lattice[1].id;
        if (id != BLANK && id != previous) output[length++] = id;
        previous = id;
    }
    return length;
}

// The probability of the alignments that `word` extends: a repeat needs a blank between.
static double before(const Prefix *prefix, int32_t word) {
    return prefix->blank + (word == prefix->last ? 0 : prefix->word);
}

static Suffix *context_of(const Beam *beam, size_t node) {
    return beam->contexts + node * beam->lm.table.order;
}

static void choose(Beam *beam, double total, int place) {
    int i = MIN(beam->chosen_count, beam->width - 1);
    for (; i && beam->totals[i - 1] < total; i--)
        beam->totals[i] = beam->totals[i - 1], beam->chosen[i] = beam->chosen[i - 1];
    beam->totals[i] = total, beam->chosen[i] = place;
    beam->chosen_count += beam->chosen_count < beam->width;
    beam->least = beam->totals[0] * beam->share;
    if (beam->chosen_count == beam->width)
        beam->least = MAX(beam->least, beam->totals[beam->width - 1]);
}

static void read_frame(const Search *search, Beam *beam, const Candidate *best, int count,
                       double most, Frame *frame) {
    const Features *f = &search->features;
    int c = 0;
    for (; c < count && (!c || best[c].logit >= best[0].logit - search->margin); c++) {
        float below = best[c].logit - best[0].logit;
        if (!f->shapes) {
            frame->p[c] = c ? expf(below) : 1, frame->own[c] = search->beta, frame->most[c] = most;
        } else if (best[c].id == BLANK) {
            frame->p[c] = exp(f->sharpness * below - f->blank), frame->most[c] = 0;
        } else {
            frame->p[c] = exp(f->sharpness * below);
            frame->own[c] = search->beta + own_score(&beam->cues, best[c].id);
            frame->most[c] = exp(frame->own[c] + most_join_score(&beam->cues, best[c].id));
        }
    }
    frame->best = best, frame->count = c;
}

// What the features add for a word after a prefix.
static double prefix_score(Beam *beam, const Prefix *old, int32_t word) {
    double score = join_score(&beam->cues, &beam->lm, old->last, word);
    int written = 0;
    for (int node = old->node; node; node = beam->history[node].parent)
        written += beam->history[node].word == word;
    return score - repeat_penalty(&beam->cues, word, written);
}

// Each live prefix after one more frame: a blank, a repeat, or its live parent's extension.
static void keep_words(Beam *beam, const Frame *frame) {
    const Prefix *live = beam->live;
    memset(beam->merged, 0, beam->size * sizeof *beam->merged);
    beam->least = beam->chosen_count = 0;
    for (int i = 0; i < beam->size; i++) {
        double blank = 0, word = 0;
        for (int c = 0; c < frame->count; c++) {
            int32_t id = frame->best[c].id;
            if (id == BLANK) {
                blank += (live[i].blank + live[i].word) * frame->p[c];
            } else if (id == live[i].last) {
                word += live[i].word * frame->p[c];
                for (int parent = 0; parent < beam->size; parent++)
                    if (live[parent].key == live[i].parent_key) {
                        word += before(live + parent, id) * frame->p[c] * live[i].weight;
                        beam->merged[parent] |= 1u << c;
                    }
            }
        }
        beam->pool[i] = live[i];
        beam->pool[i].blank = blank, beam->pool[i].word = word;
        if (blank + word > beam->least) choose(beam, blank + word, i);
    }
}

// Starts the look-ups that `add_words` may need, so that their cache misses overlap.
static void foresee_words(const Beam *beam, const Frame *frame) {
    for (const Prefix *old = beam->live; old < beam->live + beam->size; old++)
        for (int c = 0; c < frame->count; c++) {
            double ceiling = (old->blank + old->word) * frame->p[c] * frame->most[c];
            if (ceiling > beam->least && frame->best[c].id != BLANK)
                prefetch_log_prob(&beam->lm, context_of(beam, old->node), frame->best[c].id);
        }
}

// One more word. The LM can only lower a score, so it is asked only where that matters.
static void add_words(const Search *search, Beam *beam, const Frame *frame) {
    for (int i = 0, used = beam->size; i < beam->size; i++) {
        const Prefix *old = beam->live + i;
        const Suffix *context = context_of(beam, old->node);
        for (int c = 0; c < frame->count; c++) {
            int32_t word = frame->best[c].id;
            double reach = before(old, word) * frame->p[c];
            if (reach * frame->most[c] <= beam->least) continue;
            if (word == BLANK || beam->merged[i] >> c & 1) continue;
            double log10 = search->alpha ? log_prob(&beam->lm, context, word) : 0;
            double score = search->alpha * log(10) * log10 + frame->own[c];
            if (search->features.shapes) score += prefix_score(beam, old, word);
            double weight = exp(score);
            if (!(reach * weight > beam->least)) continue;
            beam->pool[used] = (Prefix){0,        reach * weight, weight,   extend(old->key, word),
                                        old->key, word,           old->node};
            choose(beam, reach * weight, used++);
        }
    }
}

static void prune(Beam *beam) {
    int old = beam->size, i = 0;
    for (; i < beam->chosen_count && beam->totals[i] > beam->totals[0] * beam->share; i++) {
        Prefix *prefix = beam->live + i;
        *prefix = beam->pool[beam->chosen[i]];
        prefix->blank /= beam->totals[0];  // so that nothing underflows
        prefix->word /= beam->totals[0];
        if (beam->chosen[i] < old) continue;
        beam->history[beam->nodes] = (Node){prefix->node, prefix->last};
        next_context(&beam->lm, context_of(beam, prefix->node), prefix->last,
                     context_of(beam, beam->nodes));
        prefix->node = beam->nodes++;
    }
    if (i) beam->size = i;
}

int best_sentence(const Search *search, Beam *beam, const Candidate *lattice, int frames, int count,
                  const int32_t *source, int source_length, int32_t *output) {
    if (!search->beam) return greedy(search->blank_penalty, lattice, frames, count, output);
    beam->live[0] = (Prefix){.blank = 1, .key = EMPTY_GRAM, .last = BLANK};
    beam->size = beam->nodes = 1;
    first_context(&beam->lm, beam->contexts);
    if (search->features.shapes) read_source(&beam->cues, source, source_length);
    double most = exp(search->beta);
    for (int t = 0; t < frames; t++, lattice += count) {
        Frame frame;
        read_frame(search, beam, lattice, count, most, &frame);
        keep_words(beam, &frame);
        if (search->alpha) foresee_words(beam, &frame);
        add_words(search, beam, &frame);
        prune(beam);
    }
    forget_source(&beam->cues);
    int length = 0;
    for (int node = beam->live[0].node; node; node = beam->history[node].parent) length++;
    for (int node = beam->live[0].node, i = length; node; node = beam->history[node].parent)
        output[--i] = beam->history[node].word;
    return length;
}

float best_path_log_prob(const Candidate *lattice, int frames, int count) {
    double total = 0;
    for (int t = 0; t < frames; t++, lattice += count) {
        float sum = 1;
        for (int c = 1; c < count; c++) sum += expf(lattice[c].logit - lattice[0].logit);
        total -= logf(sum);
    }
    return total;
}

const char *ddrs_search(const Search *search, const Candidate *lattice, int32_t frames,
                        const int32_t *source, int32_t source_length, int32_t *output,
                        int32_t *length) {
    const char *error = frames < 0 ? "a negative number of frames" : check_search(search);
    if (error) return error;
    uint32_t ids = search->features.shapes ? (uint32_t)search->features.vocabulary : UINT32_MAX;
    for (int i = 0; i < source_length; i++)
        if ((uint32_t)source[i] >= ids) return "a source id is outside the vocabulary";
    for (int64_t i = 0; i < (int64_t)frames * search->candidates; i++)
        if ((uint32_t)lattice[i].id >= ids) return "a candidate is outside the vocabulary";
    Arena arena = {0};
    Beam *beam = new_beam(search, frames, &arena);
    if (!arena.failed)
        *length = best_sentence(search, beam, lattice, frames, search->candidates, source,
                                source_length, output);
    release(arena);
    return arena.failed ? "out of memory" : NULL;
}
