// Properties of the native engine over seeded random shapes, weights, searches and lengths.
// It needs no Python, so test_properties.py can run it under sanitizers and for another CPU.
//
//   properties FIRST_SEED END_SEED
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cues.h"
#include "decoder.h"

static uint64_t seed, state;
static Shape shape;

#define CHECK(condition)                                                              \
    if (!(condition)) {                                                               \
        printf("seed %d, line %d: %s is false\n", (int)seed, __LINE__, #condition);   \
        exit(1);                                                                      \
    }

static int between(int least, int most) {
    state = extend(state, 1);
    return least + state % (most - least + 1);
}

static float uniform(float least, float most) {
    return least + (most - least) * between(0, 4096) / 4096;
}

// Every array has its exact size, so that a sanitizer sees a step beyond it.
static void *arrays[1024];
static int array_count;

static void *array(size_t count, size_t size) {
    CHECK(array_count < 1024)
    return arrays[array_count++] = calloc(count, size);
}

static const void *random_array(const char *name, Type type, int64_t rows, int64_t columns) {
    void *x = array(rows * columns, type == INT8 ? 1 : 4);
    bool extreme = !between(0, 5);  // the largest sums that a product can meet
    for (int64_t i = 0; i < rows * columns; i++)
        if (type == INT8 && extreme) ((int8_t *)x)[i] = i / columns % 2 ? 63 : -63;
        else if (type == INT8) ((int8_t *)x)[i] = between(-63, 63);
        else if (type == INT32) ((int32_t *)x)[i] = between(0, shape.vocabulary - 1);
        else ((float *)x)[i] = strstr(name, "scales") ? uniform(0, 0.02) : uniform(-1, 1);
    return x;
}

static Shape random_shape(void) {
    Shape s = {.vocabulary = between(SPECIALS, 90)};
    s.source_vocabulary = s.vocabulary;
    s.max_length = between(0, 9) ? between(1, 50) : between(140, 170);
    s.heads = between(1, 4);
    s.width = s.heads * between(1, 13);
    s.feedforward = between(1, 70);
    s.encoder_layers = between(1, 2);
    s.decoder_layers = between(0, 1);
    s.frames_per_token = between(1, 4);
    s.local_mixing = between(0, 1) ? 0 : 2 * between(1, 4) + 1;
    s.pre_norm = between(0, 1);
    s.gelu = between(0, 1);
    s.split = between(0, 1);
    if (!(s.autoregressive = seed % 2)) return s;
    s.decoder_layers = between(1, 2), s.frames_per_token = 1, s.split = false;
    s.max_output = s.max_length > 15 ? between(1, 40) : 0;
    s.writes_unknown = between(0, 1);
    // The last case has an output layer that is large enough for a team to share.
    if (seed % 16 == 3) s.vocabulary = 4500, s.width = s.heads * (32 / s.heads), s.max_output = 2;
    s.source_vocabulary = s.vocabulary;
    return s;
}

static Features random_features(void) {
    Features f = {1.5, 1, 0.5, 0.3, 0.5, 2, 1, 1};
    f.vocabulary = shape.vocabulary + shape.source_vocabulary, f.per_token = between(0, 3);
    uint8_t *shapes = array(f.vocabulary, 1);
    int32_t *links = array(f.vocabulary * f.per_token, 4);
    float *surprisals = array(f.vocabulary, 4), *chances = array(f.vocabulary * f.per_token, 4);
    for (int i = 0; i < f.vocabulary; i++) shapes[i] = between(0, 7), surprisals[i] = uniform(2, 13);
    for (int i = 0; i < f.vocabulary * f.per_token; i++)
        links[i] = between(0, f.vocabulary - 1), chances[i] = uniform(0, 1);
    f.shapes = shapes, f.surprisals = surprisals, f.links = links, f.chances = chances;
    return f;
}

// Its table has random unigrams and bigrams, and sometimes no free slot.
static Search random_search(void) {
    Search s = {.beam = between(0, 1)};
    s.beam *= between(1, 12);
    s.candidates = between(2, 16);
    s.margin = between(0, 1) ? INFINITY : uniform(0.5, 8);
    s.share = between(0, 1) ? 0 : uniform(0, 0.5);
    s.blank_penalty = between(0, 2);
    s.alpha = uniform(0, 1);
    s.beta = uniform(-2, 2);
    if (shape.autoregressive) {
        s.beam = between(0, 2) ? between(2, 5) : 1;
        s.length_penalty = between(0, 1) * uniform(0, 2);
        s.alpha *= between(0, 1), s.beta *= between(0, 1);
    }
    s.lm.size = between(1, 200);
    s.lm.order = between(1, 5);
    Slot *slots = array(s.lm.size, sizeof(Slot));
    for (int n = between(0, 1) ? s.lm.size : s.lm.size / 2; n; n--) {
        uint64_t key = extend(EMPTY_GRAM, between(0, shape.vocabulary - 1));
        if (between(0, 1)) key = extend(key, between(0, shape.vocabulary - 1));
        int64_t i = key % s.lm.size;
        while (slots[i].key) i = (i + 1) % s.lm.size;
        slots[i].key = key;
        slots[i].log_prob = uniform(-3, 0);
        slots[i].backoff = uniform(-1, 0);
    }
    s.lm.slots = slots;
    if (between(0, 1)) s.features = random_features();
    return s;
}

// A batch with room for its results. `candidates` of 0 asks for the ids alone.
static Batch with_room(int sentences, const int32_t *source, const int32_t *lengths,
                       int candidates) {
    Batch b = {.sentences = sentences, .source = source, .source_lengths = lengths};
    for (int i = 0; i < sentences; i++)
        b.source_size += lengths[i], b.output_size += output_room(&shape, lengths[i]);
    b.output = array(b.output_size, 4);
    b.output_lengths = array(sentences, 4);
    if (candidates) b.log_probs = array(sentences, 4);
    if (candidates && !shape.autoregressive)
        b.lattices = array(b.output_size * candidates, sizeof(Candidate));
    return b;
}

static Batch random_batch(int candidates) {
    int sentences = between(1, 7), total = 0;
    int32_t *lengths = array(sentences, 4);
    for (int i = 0; i < sentences; i++)
        total += lengths[i] = between(0, 4) ? between(0, shape.max_length) : shape.max_length;
    int32_t *source = array(total, 4);
    for (int i = 0; i < total; i++) source[i] = between(0, shape.vocabulary - 1);
    return with_room(sentences, source, lengths, candidates);
}

#define SAME(a, b, count) (!memcmp(a, b, (count) * sizeof *(a)))

// As one batch, and sentence by sentence in a team, it gives the expected results bit for bit.
static void check_equal(Model *model, const Batch *expected, int count) {
    for (int asked = 0; asked <= count; asked += count) {
        Batch b = with_room(expected->sentences, expected->source, expected->source_lengths, asked);
        CHECK(!ddrs_translate(model, &b, 1))
        CHECK(SAME(b.output_lengths, expected->output_lengths, b.sentences))
        int written = 0;
        for (int i = 0; i < b.sentences; i++) written += b.output_lengths[i];
        CHECK(SAME(b.output, expected->output, written))
        CHECK(!b.lattices || SAME(b.lattices, expected->lattices, b.output_size * count))
    }
    Batch rest = *expected;
    for (int i = 0; i < rest.sentences; i++) {
        Batch b = with_room(1, rest.source, rest.source_lengths + i, count);
        CHECK(!ddrs_translate(model, &b, between(0, 3) ? 1 : between(2, 3)))
        CHECK(*b.output_lengths == rest.output_lengths[i] && *b.log_probs == rest.log_probs[i])
        CHECK(SAME(b.output, rest.output, *b.output_lengths))
        CHECK(!b.lattices || SAME(b.lattices, rest.lattices, b.output_size * count))
        rest.source += b.source_size, rest.output += *b.output_lengths;
        if (b.lattices) rest.lattices += b.output_size * count;
    }
}

typedef struct {
    Model *model;
    Batch batch;
    pthread_t thread;
} Caller;

static void *call(void *argument) {
    Caller *caller = argument;
    return (void *)ddrs_translate(caller->model, &caller->batch, 2);
}

// Several threads call one model at once, each with a team for the first sentence.
static void check_callers(Model *model, const Batch *expected) {
    Caller callers[3];
    for (Caller *x = callers; x < callers + 3; x++) {
        *x = (Caller){model, with_room(1, expected->source, expected->source_lengths, 0)};
        CHECK(!pthread_create(&x->thread, NULL, call, x))
    }
    for (Caller *x = callers; x < callers + 3; x++) {
        void *error;
        CHECK(!pthread_join(x->thread, &error) && !error)
        CHECK(*x->batch.output_lengths == *expected->output_lengths)
        CHECK(SAME(x->batch.output, expected->output, *expected->output_lengths))
    }
}

typedef struct {
    History history;  // the parent's, until it is chosen
    int32_t word;
    float score;
} Plain;

static double lm_term(const Search *search, LmReader *lm, const History *history, int32_t word) {
    Suffix context[8];
    first_context(lm, context);
    for (int i = 1; i < history->known; i++) next_context(lm, context, history->words[i], context);
    return search->alpha * M_LN10 * log_prob(lm, context, word);
}

static float with_features(float score, const Cues *cues, const LmReader *lm, Plain x) {
    int written = 0, known = x.history.known;
    for (int i = 1; i < known; i++) written += x.history.words[i] == x.word;
    score += own_score(cues, x.word);
    return score + (join_score(cues, lm, x.history.words[known - 1], x.word) -
                    repeat_penalty(cues, x.word, written));
}

// Adds each of a hypothesis's likeliest words to a list in falling order.
static int plain_extensions(const Model *model, Decoder *decoder, LmReader *lm, const Cues *cues,
                            Plain parent, Plain *list, int size) {
    const Search *search = &model->search;
    const Source *source = parent.history.source;
    float *logits = step(decoder, NULL, (History *[]){&parent.history}, 1).at, log_total;
    logits[BLANK] = logits[BEGIN] = -INFINITY;
    if (!shape.writes_unknown) logits[UNKNOWN] = -INFINITY;
    Candidate words[16];
    int count = MAX(search->candidates, 2 * search->beam);
    count = model->kernels->best_words(logits, source->logits, count, -INFINITY, &log_total, words);
    for (const Candidate *x = words; x < words + count; x++) {
        Plain new = {parent.history, source->shortlisted ? source->ids[x->id] : x->id};
        if (new.word == END && new.history.known == 1) continue;
        new.score = parent.score + (x->logit - log_total);
        if (new.word != END) new.score += search->beta;
        if (new.word != END && cues->support) new.score = with_features(new.score, cues, lm, new);
        new.score += lm_term(search, lm, &new.history, new.word);
        int i = size++;
        for (; i && list[i - 1].score < new.score; i--) list[i] = list[i - 1];
        list[i] = new;
    }
    return size;
}

// The first sentence's output is that of a beam search which prunes nothing early, takes one
// hypothesis at a time, and gives each a new copy of its parent's whole cache.
static void check_beam_search(const Model *model, const Batch *b) {
    Arena arena = {0};
    Buffers *buffers = new_buffers(model, 1, &arena);
    Decoder *decoder = new_decoder(model, 1, buffers, &arena);
    LmReader lm = new_reader(model->search.lm, &arena);
    Cues cues = new_cues(&model->search.features, &arena);
    if (cues.support) read_source(&cues, b->source, *b->source_lengths);
    Source source = new_source(model, &arena);
    Group group = {1, b->source, b->source_lengths, tokens_in(&shape, *b->source_lengths)};
    start_source(decoder, encode(model, &group, buffers, NULL), b->source, true, &source);
    Plain live[5] = {{new_history(model, &arena)}}, list[5 * 16], best = {.word = END};
    live->history.source = &source, live->history.words[0] = BEGIN;
    int beam = model->search.beam, limit = output_room(&shape, *b->source_lengths);
    for (int written = 1, alive = 1, ended = 0; alive && ended < beam; written++) {
        int size = 0;
        for (int i = 0; i < alive; i++)
            size = plain_extensions(model, decoder, &lm, &cues, live[i], list, size);
        for (int i = alive = 0; i < size; i++) {
            Plain x = list[i];
            if (x.word == END || written == limit) {
                x.score /= powf(written, model->search.length_penalty);
                if (i < beam && ended < beam && (!ended++ || x.score > best.score)) best = x;
            } else if (alive < beam) {
                x.history = new_history(model, &arena), x.history.source = &source;
                copy_history(model, &list[i].history, &x.history);
                x.history.words[written] = x.word, live[alive++] = x;
            }
        }
    }
    int before = MAX(0, best.history.known - 1);
    CHECK(*b->output_lengths == before + (best.word != END))
    CHECK(!before || SAME(b->output, best.history.words + 1, before))
    CHECK(best.word == END || b->output[before] == best.word)
    release(arena);
}

static void check_lattices(const Batch *b, int count) {
    for (const Candidate *x = b->lattices; x < b->lattices + b->output_size * count; x += count)
        for (int c = 0; c < count; c++) {
            CHECK(x[c].id >= 0 && x[c].id < shape.vocabulary)
            CHECK(c ? x[c].logit <= x[c - 1].logit : isfinite(x[c].logit))
        }
}

static void check_refusals(Model *model, const Batch *good) {
    Batch b = *good;
    b.output_size--;
    CHECK(ddrs_translate(model, &b, 1))
    b = *good, b.source_size++;
    CHECK(ddrs_translate(model, &b, 1))
    b = with_room(1, (int32_t[]){between(0, 1) ? -1 : shape.vocabulary}, (int32_t[]){1}, 0);
    CHECK(ddrs_translate(model, &b, 1))
    b = with_room(1, array(shape.max_length + 1, 4), (int32_t[]){shape.max_length + 1}, 0);
    CHECK(ddrs_translate(model, &b, 1))
}

static int arrays_left;

static const void *running_out(const char *name, Type type, int64_t rows, int64_t columns) {
    return arrays_left-- ? random_array(name, type, rows, columns) : NULL;
}

static void check_seed(int paths) {
    state = seed;
    shape = random_shape();
    ShortlistSize shortlist = {.used = between(0, 1)};
    shortlist.frequent = between(0, 30);
    shortlist.per_token = between(0, 3);
    Search search = random_search();
    Batch expected = random_batch(search.candidates);
    uint64_t weights = state;
    Model *model;
    for (int path = paths - 1; path >= 0; path--) {  // the portable one first
        state = weights;
        CHECK(!ddrs_load(&shape, &shortlist, &search, ddrs_path(path), random_array, &model))
        if (path == paths - 1) CHECK(!ddrs_translate(model, &expected, 1))
        check_equal(model, &expected, search.candidates);
        check_refusals(model, &expected);
        if (!path) check_callers(model, &expected);
        if (!path && shape.autoregressive) check_beam_search(model, &expected);
        ddrs_free(model);
    }
    if (expected.lattices) check_lattices(&expected, search.candidates);

    arrays_left = between(0, 20);
    CHECK(ddrs_load(&shape, &shortlist, &search, "portable", running_out, &model) && !model)
    ((int32_t *)&shape)[between(0, 9)] = between(0, 1) ? -1 : INT32_MAX;
    CHECK(ddrs_load(&shape, &shortlist, &search, "portable", random_array, &model) && !model)
    while (array_count) free(arrays[--array_count]);
}

int main(int count, char **arguments) {
    CHECK(count == 3)
    int paths = 0;
    while (ddrs_path(paths)) printf("%s\n", ddrs_path(paths++));
    for (seed = atoi(arguments[1]); seed < (uint64_t)atoi(arguments[2]); seed++) check_seed(paths);
}
