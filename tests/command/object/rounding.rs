//! The built-in routines for numbers, under every rounding mode that a C caller can set.

use super::Folder;

const CALLER: &str = r#"#include <fenv.h>
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
double rem(double, double), away(double), even(double), down(double), up(double), places(double, int);
float places32(float, int);
static const int modes[] = {FE_TONEAREST, FE_DOWNWARD, FE_UPWARD, FE_TOWARDZERO};
static long checks;

/* `want` is computed in the usual mode, and `call` in each. */
#define CHECK(call, want) do { \
        volatile double wanted = want; \
        for (int mode = 0; mode < 4; mode++, checks++) { \
            fesetround(modes[mode]); \
            double found = call, expected = wanted; \
            fesetround(FE_TONEAREST); \
            if (memcmp(&found, &expected, sizeof found) && !(isnan(found) && isnan(expected))) \
                return printf("%s of %a in mode %d: %a, not %a\n", #call, x, mode, found, expected), 0; \
        } \
    } while (0)

int main(void) {
    double sizes[] = {0, DBL_TRUE_MIN, 0.1, 0.49999999999999994, 0.5, 1, 1.5, 2.5, 3, 4503599627370495.5, 1e300, DBL_MAX, INFINITY, NAN};
    int count = sizeof sizes / sizeof *sizes, thousandths[] = {1190, 150, 1075};
    for (int i = 0; i < 2 * count; i++) {
        volatile double x = i < count ? sizes[i] : -sizes[i - count];
        CHECK(away(x), round(x));
        CHECK(even(x), rint(x));
        CHECK(down(x), floor(x));
        CHECK(up(x), ceil(x));
        for (int j = 0; j < count; j++) CHECK(rem(x, sizes[j]), fmod(x, sizes[j]));
    }
    for (int cents = 1; cents <= 100000; cents++)
        for (int i = 0; i < 3; i++) {
            volatile double x = cents / 100.0 * (thousandths[i] / 1000.0);
            volatile float single = x;
            CHECK(places(x, 2), (cents * thousandths[i] + 500) / 1000 / 100.0);
            CHECK(places(x, cents % 18 - 2), places(x, cents % 18 - 2));
            CHECK(places32(single, 2), places32(single, 2));
        }
    printf("%ld agree\n", checks);
}"#;

#[test]
fn results_are_those_of_c_and_of_exact_arithmetic_in_every_mode() {
    let function = |name: &str, row: &str, params: &[&str]| {
        let declared: Vec<String> =
            params.iter().enumerate().map(|(at, ty)| format!("p{at}: {ty}")).collect();
        let gets: String = (0..params.len()).map(|at| format!("local.get p{at}|")).collect();
        format!("export fn {name}({}) -> {} {{|{gets}{row}|}}|", declared.join(", "), params[0])
    };
    let functions = [
        function("rem", "f64.rem", &["f64", "f64"]),
        function("away", "f64.round", &["f64"]),
        function("even", "f64.nearest", &["f64"]),
        function("down", "f64.floor", &["f64"]),
        function("up", "f64.ceil", &["f64"]),
        function("places", "f64.round_to", &["f64", "i32"]),
        function("places32", "f32.round_to", &["f32", "i32"]),
    ];
    let printed = Folder::new().with("caller.c", CALLER).with_air("a.air", &functions.concat()).all(&[
        "airloom build a.air --object -o a.o",
        "cc -frounding-math caller.c a.o -lm -o caller",
        "./caller",
    ]);
    assert_eq!(printed, format!("{} agree\n", 4 * (28 * 18 + 900_000)));
}
