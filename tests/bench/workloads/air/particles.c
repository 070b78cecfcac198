#include "common.h"

typedef struct { double x, y, z; } Vector;
typedef struct { Vector place, speed; } Particle;
static union { Particle particles[512]; double numbers[3072]; } all;

static void add(Vector *out, Vector *a, Vector *b) { out->x = a->x + b->x, out->y = a->y + b->y, out->z = a->z + b->z; }
static void scale(Vector *out, Vector *a, double by) { out->x = a->x * by, out->y = a->y * by, out->z = a->z * by; }
static double dot(Vector *a, Vector *b) { return a->x * b->x + a->y * b->y + a->z * b->z; }

static void advance(Particle *it) {
    Vector place = it->place, pull, step;
    scale(&pull, &place, -0.001 * (dot(&place, &place) + 1));
    add(&it->speed, &it->speed, &pull);
    scale(&step, &it->speed, 0.01);
    add(&place, &place, &step);
    it->place = place;
}

int main(void) {
    double energy = 0;
    for (int64_t i = 0; i < 3072; i++) all.numbers[i] = next_random() / 2147483648.0;
    for (int64_t round = 0; round < 100000; round++)
        for (int64_t i = 0; i < 512; i++) advance(&all.particles[i]);
    for (int64_t i = 0; i < 512; i++) energy += dot(&all.particles[i].speed, &all.particles[i].speed);
    return report(energy * 1000000);
}
