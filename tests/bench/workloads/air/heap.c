#include "common.h"

typedef struct { int64_t key, value; } Entry;
typedef struct { Entry *entries; int64_t size; } Heap;
static Entry entries[10000];

static int is_less(Heap *heap, int64_t a, int64_t b) { return heap->entries[a].key < heap->entries[b].key; }

static void exchange(Heap *heap, int64_t a, int64_t b) {
    Entry kept = heap->entries[a];
    heap->entries[a] = heap->entries[b];
    heap->entries[b] = kept;
}

static void insert(Heap *heap, int64_t key, int64_t value) {
    int64_t at = heap->size++;
    heap->entries[at].key = key, heap->entries[at].value = value;
    while (at > 0) {
        int64_t parent = (at - 1) / 2;
        if (!is_less(heap, at, parent)) break;
        exchange(heap, at, parent);
        at = parent;
    }
}

static int64_t take_least(Heap *heap) {
    int64_t at = 0, child, value = heap->entries[0].value;
    exchange(heap, 0, --heap->size);
    while ((child = at * 2 + 1) < heap->size) {
        if (child + 1 < heap->size && is_less(heap, child + 1, child)) child++;
        if (!is_less(heap, child, at)) break;
        exchange(heap, at, child);
        at = child;
    }
    return value;
}

int main(void) {
    Heap heap = {entries, 0};
    uint64_t total = 0;
    for (int64_t round = 0; round < 200; round++) {
        for (int64_t i = 0; i < 10000; i++) insert(&heap, next_random(), i);
        for (int64_t i = 0; i < 10000; i++) total = total * 31 + take_least(&heap);
    }
    return report(total);
}
