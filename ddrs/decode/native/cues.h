// The searches' features for one sentence at a time, as in ddrs/decode/feature_loops.py.
#pragma once

#include "lm.h"

typedef struct {
    Features features;
    double *support;  // [vocabulary], and all zeros between sentences
    int32_t *times;   // likewise
    const int32_t *source;
    int length;
} Cues;

const char *check_features(const Features *features);
Cues new_cues(const Features *features, Arena *arena);

void read_source(Cues *cues, const int32_t *source, int length);
void forget_source(Cues *cues);

double own_score(const Cues *cues, int32_t word);
double join_score(const Cues *cues, const LmReader *lm, int32_t last, int32_t word);
double most_join_score(const Cues *cues, int32_t word);
double repeat_penalty(const Cues *cues, int32_t word, int written);
