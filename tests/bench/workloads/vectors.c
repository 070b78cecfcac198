/* Kernels written with WebAssembly's vector intrinsics; -DKERNEL=name selects one. The native build runs plain loops. */
#include "common.h"
#ifdef __wasm_simd128__
#include <wasm_simd128.h>
#endif

enum { MOST_STEPS = 200 };

/* For four points in a row, the steps until each leaves the circle. */
static void escape(const float *x0, float y0, int32_t *steps) {
#ifdef __wasm_simd128__
    v128_t cx = wasm_v128_load(x0), cy = wasm_f32x4_splat(y0), x = cx, y = cy;
    v128_t count = wasm_i32x4_splat(0), inside = wasm_i32x4_splat(-1);
    for (int step = 0; step < MOST_STEPS; step++) {
        v128_t xx = wasm_f32x4_mul(x, x), yy = wasm_f32x4_mul(y, y), xy = wasm_f32x4_mul(x, y);
        inside = wasm_v128_and(inside, wasm_f32x4_le(wasm_f32x4_add(xx, yy), wasm_f32x4_splat(4)));
        if (!wasm_v128_any_true(inside)) break;
        count = wasm_i32x4_sub(count, inside);
        x = wasm_f32x4_add(wasm_f32x4_sub(xx, yy), cx), y = wasm_f32x4_add(wasm_f32x4_add(xy, xy), cy);
    }
    wasm_v128_store(steps, count);
#else
    for (int lane = 0; lane < 4; lane++) {
        float x = x0[lane], y = y0;
        for (steps[lane] = 0; steps[lane] < MOST_STEPS && x * x + y * y <= 4; steps[lane]++) {
            float xy = x * y;
            x = x * x - y * y + x0[lane], y = xy + xy + y0;
        }
    }
#endif
}

/* Float arithmetic under masks. */
void mandelbrot(void) {
    enum { SIZE = 2000 };
    static float xs[SIZE];
    for (int i = 0; i < SIZE; i++) xs[i] = -2 + i * (3.0f / SIZE);
    for (int row = 0; row < SIZE; row++)
        for (int i = 0; i < SIZE; i += 4) {
            int32_t steps[4];
            escape(xs + i, -1.25f + row * (2.5f / SIZE), steps);
            mix(steps[0] + 3 * steps[1] + 5 * steps[2] + 7 * steps[3]);
        }
}

/* Twenty rounds of ChaCha, in place. */
static void permute(uint32_t state[16]) {
#ifdef __wasm_simd128__
#define ROTATE(v, n) wasm_v128_or(wasm_i32x4_shl(v, n), wasm_u32x4_shr(v, 32 - n))
    v128_t a = wasm_v128_load(state), b = wasm_v128_load(state + 4);
    v128_t c = wasm_v128_load(state + 8), d = wasm_v128_load(state + 12);
    for (int round = 0; round < 20; round++) {
        a = wasm_i32x4_add(a, b), d = wasm_v128_xor(d, a), d = wasm_i16x8_shuffle(d, d, 1, 0, 3, 2, 5, 4, 7, 6);
        c = wasm_i32x4_add(c, d), b = wasm_v128_xor(b, c), b = ROTATE(b, 12);
        a = wasm_i32x4_add(a, b), d = wasm_v128_xor(d, a);
        d = wasm_i8x16_shuffle(d, d, 3, 0, 1, 2, 7, 4, 5, 6, 11, 8, 9, 10, 15, 12, 13, 14);
        c = wasm_i32x4_add(c, d), b = wasm_v128_xor(b, c), b = ROTATE(b, 7);
        c = wasm_i32x4_shuffle(c, c, 2, 3, 0, 1);
        if (round % 2) b = wasm_i32x4_shuffle(b, b, 3, 0, 1, 2), d = wasm_i32x4_shuffle(d, d, 1, 2, 3, 0);
        else b = wasm_i32x4_shuffle(b, b, 1, 2, 3, 0), d = wasm_i32x4_shuffle(d, d, 3, 0, 1, 2);
    }
    wasm_v128_store(state, a), wasm_v128_store(state + 4, b);
    wasm_v128_store(state + 8, c), wasm_v128_store(state + 12, d);
#else
#define STEP(x, y, z, n) (*x += *y, *z ^= *x, *z = *z << n | *z >> (32 - n))
    for (int round = 0; round < 20; round++)
        for (int i = 0, slant = round % 2; i < 4; i++) {
            uint32_t *a = state + i, *b = state + 4 + (i + slant) % 4;
            uint32_t *c = state + 8 + (i + 2 * slant) % 4, *d = state + 12 + (i + 3 * slant) % 4;
            STEP(a, b, d, 16), STEP(c, d, b, 12), STEP(a, b, d, 8), STEP(c, d, b, 7);
        }
#endif
}

/* Shifts and shuffles. */
void chacha(void) {
    uint32_t state[16];
    for (int i = 0; i < 16; i++) state[i] = rnd();
    for (int block = 0; block < 2000000; block++) permute(state), mix(state[block % 16]);
}

/* Sharpens 16 pixels against their four neighbours, and gives the sum of their squared changes. */
static uint32_t sharpen(const uint8_t *from, uint8_t *to, int width) {
#ifdef __wasm_simd128__
    v128_t halves[2], squares = wasm_i32x4_splat(0);
    for (int half = 0; half < 2; half++) {
        const uint8_t *at = from + 8 * half;
        v128_t across = wasm_i16x8_add(wasm_u16x8_load8x8(at - 1), wasm_u16x8_load8x8(at + 1));
        v128_t down = wasm_i16x8_add(wasm_u16x8_load8x8(at - width), wasm_u16x8_load8x8(at + width));
        v128_t own = wasm_i16x8_mul(wasm_u16x8_load8x8(at), wasm_i16x8_splat(12));
        halves[half] = wasm_i16x8_shr(wasm_i16x8_sub(own, wasm_i16x8_add(across, down)), 3);
    }
    v128_t old = wasm_v128_load(from), new = wasm_u8x16_narrow_i16x8(halves[0], halves[1]);
    v128_t change = wasm_v128_or(wasm_u8x16_sub_sat(old, new), wasm_u8x16_sub_sat(new, old));
    halves[0] = wasm_u16x8_extend_low_u8x16(change), halves[1] = wasm_u16x8_extend_high_u8x16(change);
    for (int half = 0; half < 2; half++)
        squares = wasm_i32x4_add(squares, wasm_i32x4_dot_i16x8(halves[half], halves[half]));
    wasm_v128_store(to, wasm_u8x16_avgr(new, wasm_v128_load(from + 1)));
    squares = wasm_i32x4_add(squares, wasm_i32x4_shuffle(squares, squares, 2, 3, 0, 1));
    return wasm_i32x4_extract_lane(squares, 0) + wasm_i32x4_extract_lane(squares, 1);
#else
    uint32_t squares = 0;
    for (int i = 0; i < 16; i++) {
        int new = (12 * from[i] - from[i - 1] - from[i + 1] - from[i - width] - from[i + width]) >> 3;
        new = new < 0 ? 0 : new > 255 ? 255 : new;
        squares += (new - from[i]) * (new - from[i]);
        to[i] = (new + from[i + 1] + 1) / 2;
    }
    return squares;
#endif
}

/* Widening, narrowing and saturating arithmetic on bytes. */
void image(void) {
    enum { SIZE = 256 };
    static uint8_t pixels[2][SIZE * SIZE];
    for (int i = 0; i < SIZE * SIZE; i++) pixels[0][i] = pixels[1][i] = rnd();
    for (int pass = 0; pass < 10000; pass++) {
        uint32_t total = 0;
        for (int at = SIZE; at < SIZE * (SIZE - 1); at += 16)
            total += sharpen(pixels[pass % 2] + at, pixels[1 - pass % 2] + at, SIZE);
        mix(total);
    }
}

#include "kernel_main.h"
