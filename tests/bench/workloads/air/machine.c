#include "common.h"

enum { LITERAL, DUPLICATE, AND, MULTIPLY, ADD, SHIFT, JUMP_IF_ZERO, JUMP, STOP, EQUAL };
typedef struct { int64_t next, depth; uint64_t stack[16]; } State;

static const uint8_t program[] = {
    DUPLICATE, LITERAL, 1, AND, JUMP_IF_ZERO, 15, LITERAL, 3, MULTIPLY, LITERAL, 1, ADD, JUMP, 0, STOP,
    LITERAL, 1, SHIFT, DUPLICATE, LITERAL, 1, EQUAL, JUMP_IF_ZERO, 0, STOP,
};

static int fetch(State *state) { return program[state->next++]; }
static void put(State *state, uint64_t value) { state->stack[state->depth++] = value; }
static uint64_t take(State *state) { return state->stack[--state->depth]; }

static int64_t run(int64_t start) {
    State state;
    uint64_t top;
    state.next = state.depth = 0;
    put(&state, start);
    for (int64_t steps = 1;; steps++) {
        switch (fetch(&state)) {
        case LITERAL: put(&state, fetch(&state)); break;
        case DUPLICATE: top = take(&state), put(&state, top), put(&state, top); break;
        case AND: top = take(&state), put(&state, take(&state) & top); break;
        case MULTIPLY: top = take(&state), put(&state, take(&state) * top); break;
        case ADD: top = take(&state), put(&state, take(&state) + top); break;
        case SHIFT: top = take(&state), put(&state, take(&state) >> top); break;
        case EQUAL: top = take(&state), put(&state, take(&state) == top); break;
        case JUMP_IF_ZERO:
            if (take(&state)) { fetch(&state); break; }
            /* falls through */
        case JUMP: state.next = fetch(&state); break;
        default: return steps;
        }
    }
}

int main(void) {
    int64_t total = 0;
    for (int64_t n = 2; n < 100000; n++) total += run(n);
    return report(total);
}
