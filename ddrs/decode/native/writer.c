// The search has the rules of ddrs/model/beam_search.py. Several sentences take their steps
// together, and one that ends gives its place to the batch's next, so nothing is padded.
#include "writer.h"

#include <math.h>
#include <string.h>

#include "cues.h"
#include "decoder.h"

enum { WIDEST_BEAM = 1 << 10 };

typedef struct {
    History history;
    Suffix *context;  // the LM's
    float score;
    bool taken;  // by one of the next step's hypotheses
} Hypothesis;

typedef struct {
    float score;
    int32_t word;
    Hypothesis *parent;
} Extension;

typedef struct {
    Source source;
    Cues cues;
    Hypothesis *pool, **live;  // `beam` of each; the live ones are in falling order
    int alive, ended, limit;
    float best;  // the final score of the output so far
    int32_t *output, *length;
    float *log_prob;  // if not NULL, the output is given, and this is to be found
} Sentence;

struct Writer {
    const Model *model;
    Buffers *buffers;
    Decoder *decoder;
    Sentence *sentences;  // `room` places; one with no live hypothesis is free
    int room, beam;
    History **rows;
    LmReader lm;
    bool fused;             // whether the LM, beta or features count
    float bonus;            // the most that these can add for a word
    int count;              // how many of a hypothesis's likeliest words are looked at
    Candidate *candidates;  // [count]
    Extension *best;        // up to the beam-th that is not an END, in falling order
    int found, going;       // how many there are, and how many are not an END
};

const char *check_writer(const Search *s) {
    if (s->beam < 1 || s->beam > WIDEST_BEAM)
        return failure("the beam must be from 1 to %d, not %d", WIDEST_BEAM, s->beam);
    return s->length_penalty >= 0 ? NULL : "the length penalty is negative";
}

// More hypotheses share each read of the weights, but their keys, values and shortlists must stay
// in a cache too. Four fill a product's tile, and more pay only where the weights are megabytes.
static int hypotheses_at_once(const Model *model) {
    const Shape *s = &model->shape;
    int64_t outputs = model->shortlist.size.used ? model->shortlist.size.frequent : s->vocabulary;
    outputs += s->decoder_layers * (6LL * s->width + 2 * s->feedforward);
    return 4 * MIN(16, MAX(1, outputs * s->width >> 20));
}

Writer *new_writer(const Model *model, Buffers *buffers, Arena *arena) {
    const Search *search = &model->search;
    int beam = search->beam, room = MAX(1, hypotheses_at_once(model) / beam);
    Writer *w = allocate(arena, 1, sizeof *w);
    Sentence *sentences = allocate(arena, room, sizeof *sentences);
    Hypothesis *pool = allocate(arena, room * beam, sizeof *pool);
    if (arena->failed) return NULL;
    *w = (Writer){model, buffers, .sentences = sentences, room, beam};
    w->decoder = new_decoder(model, room * beam, buffers, arena);
    w->rows = allocate(arena, room * beam, sizeof *w->rows);
    w->lm = new_reader(search->lm, arena);
    w->fused = search->alpha || search->beta || search->features.shapes;
    w->bonus = search->features.shapes ? INFINITY : MAX(0, search->beta);
    w->count = w->fused ? MAX(search->candidates, 2 * beam) : beam + 1;
    w->candidates = allocate(arena, w->count, sizeof(Candidate));
    w->best = allocate(arena, 2 * beam + 1, sizeof(Extension));
    for (int i = 0; i < room; i++)
        sentences[i] = (Sentence){new_source(model, arena), new_cues(&search->features, arena),
                                  pool + i * beam, allocate(arena, beam, sizeof(Hypothesis *))};
    for (int i = 0; i < room * beam; i++) {
        pool[i] = (Hypothesis){new_history(model, arena),
                               allocate(arena, search->lm.order, sizeof(Suffix))};
        pool[i].history.source = &sentences[i / beam].source;
    }
    return w;
}

// What an extension must exceed to matter.
static float least(const Writer *w) {
    return w->going == w->beam ? w->best[w->found - 1].score : -INFINITY;
}

static void offer(Writer *w, Extension new) {
    if (!(new.score > least(w))) return;
    int i = w->found++;
    for (; i && w->best[i - 1].score < new.score; i--) w->best[i] = w->best[i - 1];
    w->best[i] = new;
    w->going += new.word != END;
    while (w->going > w->beam || (w->going == w->beam && w->best[w->found - 1].word == END))
        w->going -= w->best[--w->found].word != END;
}

// The features' terms that can only lower a score, or are rarely due.
static double history_score(const Writer *w, const Cues *cues, const History *history, int32_t word) {
    int written = 0;
    for (int i = 1; i < history->known; i++) written += history->words[i] == word;
    return join_score(cues, &w->lm, history->words[history->known - 1], word) -
           repeat_penalty(cues, word, written);
}

// The LM can only lower a score, so it is asked only where that matters.
static void offer_words(Writer *w, const Sentence *s, Hypothesis *parent, float *logits) {
    const Search *search = &w->model->search;
    const Source *source = &s->source;
    logits[BLANK] = logits[BEGIN] = -INFINITY;
    if (!w->model->shape.writes_unknown) logits[UNKNOWN] = -INFINITY;
    bool first = parent->history.known == 1, greedy = w->beam == 1 && !w->fused;
    float log_total = 0, bonus = w->bonus;
    int count = w->model->kernels->best_words(
        logits, source->logits, greedy && !first ? 1 : w->count, least(w) - parent->score - bonus,
        w->beam == 1 ? NULL : &log_total, w->candidates);  // a lone hypothesis needs no softmax
    for (Candidate *x = w->candidates; x < w->candidates + count; x++) {
        if (source->shortlisted) x->id = source->ids[x->id];
        if (search->alpha && x < w->candidates + w->beam)
            prefetch_log_prob(&w->lm, parent->context, x->id);
    }
    for (const Candidate *x = w->candidates; x < w->candidates + count; x++) {
        float score = parent->score + (x->logit - log_total);
        if (score + bonus <= least(w)) break;
        if (first && x->id == END) continue;
        if (x->id != END) score += search->beta;
        if (x->id != END && search->features.shapes) {
            score += own_score(&s->cues, x->id);
            if (score + most_join_score(&s->cues, x->id) < least(w)) continue;
            score += history_score(w, &s->cues, &parent->history, x->id);
        }
        if (search->alpha)
            score += search->alpha * M_LN10 * log_prob(&w->lm, parent->context, x->id);
        offer(w, (Extension){score, x->id, parent});
    }
}

static void end_with(const Writer *w, Sentence *s, const Extension *last) {
    const History *history = &last->parent->history;
    float final = last->score / powf(history->known, w->model->search.length_penalty);
    if (s->ended++ && final <= s->best) return;
    s->best = final, *s->length = history->known - 1;
    memcpy(s->output, history->words + 1, *s->length * sizeof(int32_t));
    if (last->word != END) s->output[(*s->length)++] = last->word;
}

// Whether the rest of the search could not change the output, whatever words it found.
static bool is_settled(const Writer *w, const Sentence *s, float score, int written) {
    const Search *search = &w->model->search;
    float ceiling = score + w->bonus * (s->limit - written);
    return s->ended && ceiling < 0 && ceiling / powf(s->limit, search->length_penalty) < s->best;
}

// A parent's first extension takes its place, and any other takes that of a hypothesis with none.
static void extend_live(Writer *w, Sentence *s) {
    const Extension *end = w->best + w->found;
    Hypothesis *vacant = s->pool;
    for (int i = 0; i < w->beam; i++) s->pool[i].taken = false;
    s->alive = 0;
    for (const Extension *x = w->best; x < end; x++) {
        if (x->word == END) continue;
        s->live[s->alive++] = x->parent->taken ? NULL : x->parent;
        x->parent->taken = true;
    }
    // The last first, so that a parent changes only after it has been copied.
    for (int i = s->alive; end-- > w->best;) {
        if (end->word == END) continue;
        if (!s->live[--i]) {
            while (vacant->taken) vacant++;
            copy_history(w->model, &end->parent->history, &vacant->history);
            s->live[i] = vacant++;
        }
        Hypothesis *new = s->live[i];
        new->score = end->score, new->history.words[new->history.known] = end->word;
        if (w->model->search.alpha)
            next_context(&w->lm, end->parent->context, end->word, new->context);
    }
}

static void search_step(Writer *w, Sentence *s, States logits) {
    int written = s->live[0]->history.known;
    w->found = w->going = 0;
    for (int i = 0; i < s->alive; i++)
        offer_words(w, s, s->live[i], from_row(logits, i).at);
    for (int i = 0; i < MIN(w->found, w->beam) && s->ended < w->beam; i++)
        if (w->best[i].word == END || written == s->limit) end_with(w, s, w->best + i);
    s->alive = 0;
    if (written == s->limit || s->ended == w->beam || !w->going) return;
    extend_live(w, s);
    if (is_settled(w, s, s->live[0]->score, written)) s->alive = 0;
}

// The softmax is over the whole vocabulary, so a score depends on neither search nor shortlist.
static void scoring_step(Writer *w, Sentence *s, float *logits) {
    History *history = &s->live[0]->history;
    int32_t word = history->known <= *s->length ? s->output[history->known - 1] : END;
    float log_total;
    w->model->kernels->best_words(logits, s->source.logits, 1, INFINITY, &log_total, w->candidates);
    *s->log_prob += logits[word] - log_total;
    history->words[history->known] = word;
    s->alive = word != END;
}

static void begin(Writer *w, Sentence *s) {
    for (int i = 0; i < w->beam; i++) s->pool[i].history.known = 0;
    Hypothesis *first = s->live[0] = s->pool;
    first->history.words[0] = BEGIN, first->score = 0;
    if (w->model->search.alpha) first_context(&w->lm, first->context);
    s->alive = 1, s->ended = 0;
    if (s->log_prob) *s->log_prob = 0;
    else *s->length = 0;
}

// The sentences that are yet to start. The encoder takes them a group at a time.
typedef struct {
    const Batch *batch;
    Group group;
    int left;        // of the group
    States encoded;  // the columns of those
    int64_t index;   // this and the rest are the next sentence's
    const int32_t *source;
    int32_t *output;
} Queue;

static void start_next(Writer *w, Team *team, Queue *q, bool scoring, Sentence *s) {
    const Shape *shape = &w->model->shape;
    if (!q->left) {
        next_group(shape, q->batch, &q->group);
        q->left = q->group.sentences, q->encoded = encode(w->model, &q->group, w->buffers, team);
    }
    int length = q->batch->source_lengths[q->index], tokens = tokens_in(shape, length);
    start_source(w->decoder, columns_of(q->encoded, (Range){0, tokens}), q->source, !scoring,
                 &s->source);
    if (s->cues.support) read_source(&s->cues, q->source, length);
    s->limit = output_room(shape, length), s->output = q->output;
    s->length = q->batch->output_lengths + q->index;
    s->log_prob = scoring ? q->batch->log_probs + q->index : NULL;
    begin(w, s);
    q->left--, q->index++, q->encoded.at += tokens, q->source += length, q->output += s->limit;
}

// Each output lies at the start of its own room.
static void run_batch(Writer *w, Team *team, const Batch *batch, bool scoring) {
    Queue queue = {batch, .source = batch->source, batch->output};
    queue.group = (Group){0, batch->source, batch->source_lengths};
    for (Sentence *end = w->sentences + w->room;;) {
        int rows = 0;
        for (Sentence *s = w->sentences; s < end; s++) {
            if (!s->alive && queue.index < batch->sentences)
                start_next(w, team, &queue, scoring, s);
            for (int i = 0; i < s->alive; i++) w->rows[rows++] = &s->live[i]->history;
        }
        if (!rows) return;
        States logits = step(w->decoder, team, w->rows, rows);
        for (Sentence *s = w->sentences; s < end; s++, logits = from_row(logits, rows)) {
            if ((rows = s->alive) && scoring) scoring_step(w, s, logits.at);
            else if (rows) search_step(w, s, logits);
            if (rows && !s->alive) forget_source(&s->cues);
        }
    }
}

void write_batch(Writer *w, const Batch *batch, int threads) {
    const Shape *shape = &w->model->shape;
    Team *team = start_team(threads);
    run_batch(w, team, batch, false);
    if (batch->log_probs) run_batch(w, team, batch, true);
    dismiss(team);
    int32_t *from = batch->output, *to = batch->output;
    for (int64_t i = 0; i < batch->sentences; i++) {
        memmove(to, from, batch->output_lengths[i] * sizeof *to);
        to += batch->output_lengths[i], from += output_room(shape, batch->source_lengths[i]);
    }
}
