#include "common.h"

typedef struct { double *items; int64_t length; } Slice;
static double left[2048], right[2048];

#define CHECKED(operation, a, b) ({ int64_t exact; if (__builtin_##operation##_overflow(a, b, &exact)) abort(); exact; })

static double *at(Slice *slice, int64_t index) {
    if ((uint64_t)index >= (uint64_t)slice->length) abort();
    return (double *)((char *)slice->items + CHECKED(mul, index, 8));
}

static void blend(Slice *to, Slice *from, double weight) {
    for (int64_t i = 0; i < to->length; i = CHECKED(add, i, 1)) *at(to, i) = *at(to, i) * 0.5 + *at(from, i) * weight;
}

static int64_t count_rises(Slice *slice) {
    int64_t count = 0;
    for (int64_t i = 1; i < slice->length; i = CHECKED(add, i, 1))
        count = CHECKED(add, count, (int64_t)(*at(slice, CHECKED(sub, i, 1)) < *at(slice, i)));
    return count;
}

int main(void) {
    Slice a = {left, 2048}, b = {right, 2048};
    int64_t total = 0;
    for (int64_t round = 0; round < 60000; round = CHECKED(add, round, 1)) {
        *at(&b, round % 2048) = next_random();
        blend(&a, &b, 0.25);
        total = CHECKED(add, total, count_rises(&a));
    }
    return report(total);
}
