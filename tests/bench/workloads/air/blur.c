#include "common.h"

static int32_t front[40000], back[40000];

static int32_t *pixel(int32_t *image, int32_t x, int32_t y) { return &image[y * 200 + x]; }

static void blur(int32_t *to, int32_t *from) {
    for (int32_t y = 1; y < 199; y++)
        for (int32_t x = 1; x < 199; x++) {
            int32_t around = *pixel(from, x - 1, y) + *pixel(from, x + 1, y) + *pixel(from, x, y - 1) + *pixel(from, x, y + 1);
            *pixel(to, x, y) = (*pixel(from, x, y) * 4 + around) >> 3;
        }
}

int main(void) {
    int64_t total = 0;
    for (int32_t i = 0; i < 40000; i++) *pixel(front, i, 0) = next_random() & 0xffffff;
    for (int32_t round = 0; round < 3000; round++) {
        blur(back, front);
        blur(front, back);
        total += *pixel(front, 100, 100);
    }
    return report(total);
}
