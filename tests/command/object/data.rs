//! Static data in files.

use super::Folder;

const WRITE_TO_CONSTANT: &str = "data const fixed = [i64 1]|addr fixed|push i64 2|i64.store";

#[test]
fn zeros_take_no_room_in_a_file() {
    let folder = Folder::new();
    let last = "addr big|push i64 199999992|ptr.add";
    let text = format!(
        "data big align 4096 = [zero 200000000]|{last}|dup|i64.load|push i64 7|i64.add|i64.store
        {last}|i64.load|addr big|i64.from_ptr|push i64 4095|i64.and|i64.add"
    );
    folder.with_air("a.air", &text);
    for (options, run) in [("", &["./a"][..]), ("--object", &["cc a -o linked", "./linked"])] {
        folder.all(&[&format!("airloom build a.air {options} -o a")]);
        assert!(folder.0.join("a").metadata().unwrap().len() < 1 << 20);
        assert_eq!(folder.all(run), "7\n");
    }
}

#[test]
#[cfg_attr(not(jit_host), ignore = "other hosts protect no pages")]
fn constant_data_cannot_be_written() {
    let folder = Folder::new();
    folder.with_air("a.air", WRITE_TO_CONSTANT);
    folder.all(&["airloom build a.air -o static", "airloom build a.air --object -o a.o", "cc a.o -o linked"]);
    for line in ["./static", "./linked", "airloom run --dialect trusted a.air"] {
        assert_eq!(folder.run(line).status, -libc::SIGSEGV, "{line}");
    }
}

#[test]
fn c_and_a_program_follow_the_addresses_in_each_others_data() {
    let folder = Folder::new();
    let air = r#"import data names|import fn twice(i32) -> i32|export global count: i32 = 5
        fn square(n: i32) -> i32 {|local.get n|dup|i32.mul|}
        export data const methods = [addr square, addr twice, addr names + 2, addr count]"#;
    let c = r#"#include <stdio.h>
        char names[] = "abcd";
        int twice(int n) { return 2 * n; }
        extern struct { int (*square)(int), (*twice)(int); char *text; int *count; } const methods;
        int main(void) { printf("%d %d %s %d", methods.square(3), methods.twice(4), methods.text, *methods.count); }"#;
    folder.with_air("a.air", air).with("main.c", c).all(&["airloom build a.air --object -o a.o"]);
    assert_eq!(folder.all(&["cc main.c a.o -o program", "./program"]), "9 8 cd 5");
    assert_eq!(folder.all(&["cc -shared a.o -o a.so", "cc main.c ./a.so -o shared", "./shared"]), "9 8 cd 5");
}

#[test]
fn a_long_chain_of_data_builds() {
    let links = String::from_iter((0..30_000).map(|at| format!("data d{at} = [addr d{}]|", at + 1)));
    let folder = Folder::new();
    folder.with_air("a.air", &format!("{links}data d30000 = [i32 1]|addr d0|ptr.load|addr d1|ptr.eq"));
    assert_eq!(folder.matches_run("a.air").unwrap().stdout, "true\n");
}

#[test]
fn a_trap_names_the_languages_own_place() {
    let folder = Folder::new();
    let text = r#"extern n: i32|loc "one.ml" 12 5|push i32 1|extern.get n|i32.div_s|loc "two.ml" 7|trap Unreachable"#;
    folder.with_air("a.air", text);
    for (n, place) in [(0, " --> one.ml:12:5\n"), (1, " --> two.ml:7\n")] {
        assert!(folder.matches_run(&format!("a.air --set n={n}")).unwrap().stderr.ends_with(place));
    }
}
