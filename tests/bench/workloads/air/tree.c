#include "common.h"

typedef struct Node { struct Node *left, *right; int64_t key; } Node;
static Node arena[2000];
static int64_t used;

static Node *leaf(int64_t key) {
    Node *node = &arena[used++];
    node->left = node->right = NULL, node->key = key;
    return node;
}

static Node *insert(Node *node, int64_t key) {
    if (!node) return leaf(key);
    if (key < node->key) node->left = insert(node->left, key);
    else node->right = insert(node->right, key);
    return node;
}

static int64_t weigh(Node *node, int64_t depth) {
    return node ? node->key * depth + weigh(node->left, depth + 1) + weigh(node->right, depth + 1) : 0;
}

int main(void) {
    int64_t total = 0;
    for (int64_t round = 0; round < 800; round++) {
        Node *root = NULL;
        used = 0;
        for (int64_t i = 0; i < 2000; i++) root = insert(root, next_random());
        for (int64_t i = 0; i < 10; i++) total += weigh(root, i);
    }
    return report(total);
}
