/* What the kernels share. Each prints one number, as its twin in AIR does. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static uint64_t seed = 1;

static inline int64_t next_random(void) {
    seed = seed * 6364136223846793005u + 1442695040888963407u;
    return seed >> 33;
}

static int report(int64_t result) { return printf("%lld\n", (long long)result) < 0; }
