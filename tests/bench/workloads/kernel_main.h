/* Runs the function that KERNEL names. */
#define QUOTE(x) #x
#define NAME(x) QUOTE(x)

int main(int argc, char **argv) {
    for (int scale = parse_scale(argc, argv); scale--;) KERNEL();
    return report(NAME(KERNEL));
}
