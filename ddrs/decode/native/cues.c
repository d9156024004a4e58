#include "cues.h"

#include <math.h>

#include "model.h"

// As in ddrs/decode/features.py.
enum { STARTS = 1, ENDS = 2, LETTERS = 4 };
static const double COPY_CHANCE = 0.1, STRONG_LINK = 0.25, LEXICON_SHARE = 5, COMMON = 4, TYPICAL = 6;

const char *check_features(const Features *f) {
    if (!f->shapes) return NULL;
    double sum = f->sharpness + f->blank + f->word + f->prior + f->lexical + f->copied;
    if (!(f->sharpness > 0 && f->copied >= 0 && f->unseen >= 0 && f->repeat >= 0 && isfinite(sum)))
        return "a feature's weight is negative or not finite";
    for (int64_t i = 0; i < (int64_t)f->vocabulary * f->per_token; i++)
        if (f->links[i] < 0 || f->links[i] >= f->vocabulary)
            return failure("the lexicon has the id %d, outside the vocabulary", f->links[i]);
    return NULL;
}

Cues new_cues(const Features *f, Arena *arena) {
    if (!f->shapes) return (Cues){0};
    return (Cues){*f, allocate(arena, f->vocabulary, sizeof(double)),
                  allocate(arena, f->vocabulary, sizeof(int32_t))};
}

static const int32_t *links_of(const Features *f, int32_t word) {
    return f->links + (size_t)word * f->per_token;
}

void read_source(Cues *cues, const int32_t *source, int length) {
    const Features *f = &cues->features;
    cues->source = source, cues->length = length;
    for (int i = 0; i < length; i++) {
        const int32_t *links = links_of(f, source[i]);
        bool to_itself = false;
        for (int k = 0; k < f->per_token; k++) {
            cues->support[links[k]] += f->chances[links - f->links + k];
            if (f->chances[links - f->links + k] > STRONG_LINK && links[k] != source[i])
                cues->times[links[k]]++;
            to_itself |= links[k] == source[i];
        }
        if (!to_itself) cues->support[source[i]] += COPY_CHANCE;
        cues->times[source[i]]++;
    }
}

void forget_source(Cues *cues) {
    for (int i = 0; i < cues->length; i++) {
        const int32_t *links = links_of(&cues->features, cues->source[i]);
        for (int k = 0; k < cues->features.per_token; k++)
            cues->support[links[k]] = cues->times[links[k]] = 0;
        cues->support[cues->source[i]] = cues->times[cues->source[i]] = 0;
    }
}

double own_score(const Cues *cues, int32_t word) {
    const Features *f = &cues->features;
    double surprisal = f->surprisals[word];
    double score = f->shapes[word] & (STARTS | ENDS) ? f->word : 0;
    score += f->prior * (surprisal - TYPICAL);
    if (cues->support[word]) {
        double odds = LEXICON_SHARE * cues->support[word] / cues->length * exp(surprisal);
        score += f->lexical * log(1 + odds);
    }
    return score;
}

double join_score(const Cues *cues, const LmReader *lm, int32_t last, int32_t word) {
    const Features *f = &cues->features;
    if (f->shapes[last] & ENDS || f->shapes[word] & STARTS) return 0;
    for (int i = 1; cues->support[word] && i < cues->length; i++)
        if (cues->source[i] == word && cues->source[i - 1] == last) return f->copied;
    bool letters = f->shapes[last] & f->shapes[word] & LETTERS;
    return letters && !has_pair(lm, last, word) ? -f->unseen : 0;
}

double most_join_score(const Cues *cues, int32_t word) {
    const Features *f = &cues->features;
    return cues->support[word] && !(f->shapes[word] & STARTS) ? f->copied : 0;
}

double repeat_penalty(const Cues *cues, int32_t word, int written) {
    if (written < MAX(1, cues->times[word])) return 0;
    return cues->features.repeat * MAX(0, cues->features.surprisals[word] / COMMON - 1);
}
