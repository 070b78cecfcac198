//! Threads of C in built programs.

use object::{Object, ObjectSection, ObjectSymbol, RelocationKind, RelocationTarget};

use super::Folder;

/// Each thread adds its number to its own `mine` and `theirs`, by way of an exception, and counts in `total`.
const AIR: &str =
    "export thread global mine: i64 = 100|import thread global theirs: i32|export global total: i64
    tag step(i64, i32)
    fn fail(n: i64) {|local.get n|dup|i32.wrap_i64|throw step|}
    export fn work(n: i64) {|local.get n|call fail|catch handler|ret|handler:|exn.values step
      global.get theirs|i32.add|global.set theirs|addr mine|i64.load|i64.add|global.set mine
      addr total|push i64 1|i64.atomic_add|drop|}";

const C: &str = r#"#include <pthread.h>
    #include <stdio.h>
    extern _Thread_local long mine;
    _Thread_local int theirs = 7;
    extern long total;
    void work(long);
    static void *run(void *number) {
        for (int round = 0; round < 100000; round++) work((long)number);
        return (void *)(mine + theirs);
    }
    int main(void) {
        pthread_t threads[3];
        for (long n = 0; n < 3; n++) pthread_create(&threads[n], 0, run, (void *)(n + 1));
        for (int n = 0; n < 3; n++) { void *sum; pthread_join(threads[n], &sum); printf("%ld ", (long)sum); }
        printf("%ld %d %ld", mine, theirs, total);
    }"#;

#[test]
fn each_thread_has_its_own_globals_and_exceptions() {
    let folder = Folder::new();
    folder.with_air("a.air", AIR).with("main.c", C);
    for level in ["-O0", "-O1"] {
        folder.all(&[&format!("airloom build a.air {level} --object -o a.o"), "cc -shared a.o -o a.so"]);
        for program in ["a.o", "./a.so"] {
            let printed = folder.all(&[&format!("cc -pthread main.c {program} -o program"), "./program"]);
            assert_eq!(printed, "200107 400107 600107 100 7 300000");
        }
    }
}

/// Windows finds a thread global at an offset from the block that `_tls_index` selects.
#[test]
fn a_coff_object_reaches_thread_globals_by_index_and_section_offset() {
    let folder = Folder::new();
    folder.with_air("a.air", AIR);
    for level in ["-O0", "-O1"] {
        folder
            .all(&[&format!("airloom build a.air {level} --object --target x86_64 --format coff -o a.obj")]);
        let bytes = std::fs::read(folder.0.join("a.obj")).unwrap();
        let file = object::File::parse(&*bytes).unwrap();
        let symbol = |name| file.symbol_by_name(name).unwrap();
        let references = |name| {
            let target = RelocationTarget::Symbol(symbol(name).index());
            let all = file.sections().flat_map(|section| section.relocations()).map(|(_, it)| it);
            Vec::from_iter(all.filter(|it| it.target() == target).map(|it| (it.kind(), it.size())))
        };

        let section = file.section_by_index(symbol("mine").section_index().unwrap()).unwrap();
        assert_eq!(section.name(), Ok(".tls$"));
        assert_eq!(section.data().unwrap()[symbol("mine").address() as usize..][..8], 100i64.to_le_bytes());
        assert!(symbol("theirs").is_undefined() && symbol("_tls_index").is_undefined());
        for global in ["mine", "theirs"] {
            assert_eq!(references(global), [(RelocationKind::SectionOffset, 32)], "{global} at {level}");
        }
        let of_index = references("_tls_index");
        assert!(!of_index.is_empty() && of_index.iter().all(|&it| it == (RelocationKind::Relative, 32)));
    }
}

#[test]
#[cfg_attr(not(jit_host), ignore = "only the JIT calls C")]
fn no_exception_crosses_a_frame_of_c() {
    let folder = Folder::new();
    let text = "import fn qsort(ptr, i64, i64, ptr)|data pair = [i32 2, i32 1]|tag oops
        fn compare(ptr, ptr) -> i32 {|throw oops|}
        fn sort() {|addr pair|push i64 2|push i64 4|addr compare|call qsort|}
        call sort|catch handler|push i32 0|ret|handler:|drop|push i32 1";
    let outcome = folder.with_air("a.air", text).matches_run("a.air").unwrap();
    assert_eq!((outcome.status, &*outcome.stderr), (3, "trap: uncaught exception\n"));
}

#[test]
fn what_a_file_cannot_do_with_exceptions_is_refused_at_each_level() {
    let folder = Folder::new();
    for (text, cause) in [
        ("tag t|fn f(exn) {|}|exn.new t|call f", "only in locals"),
        ("import tag t|throw t", "cannot import the tag `t`"),
    ] {
        for level in ["-O0", "-O1"] {
            folder.with_air("a.air", text).refuses(&format!("airloom build a.air {level} -o a"), 1, &[cause]);
        }
    }
}

/// What `airloom run` prints for a program that imports from this C, which an executable must print too.
fn with_library(c: &str, air: &str) -> String {
    let folder = Folder::new();
    folder.with("library.c", c).with_air("a.air", air);
    folder.all(&["cc -pthread -shared -fPIC library.c -o library.so", "airloom build a.air --object -o a.o"]);
    let printed = folder.all(&["airloom run a.air --dialect trusted --library ./library.so"]);
    assert_eq!(folder.all(&["cc -pthread a.o library.c -o program", "./program"]), printed);
    printed
}

#[test]
#[cfg_attr(not(jit_host), ignore = "only the JIT calls C")]
fn a_callback_works_while_the_process_exits() {
    let c = r#"#include <stdio.h>
        #include <stdlib.h>
        static int (*kept)(void);
        static void last(void) { printf("%d\n", kept()); }
        void at_the_end(int (*work)(void)) { kept = work; atexit(last); }"#;
    let air = "import fn at_the_end(ptr)|global g: i32 = 7|fn get() -> i32 {|global.get g|}|addr get|call at_the_end";
    assert_eq!(with_library(c, air), "null\n7\n");
}

#[test]
#[cfg_attr(not(jit_host), ignore = "only the JIT calls C")]
fn a_destructor_of_a_threads_data_sees_its_globals() {
    let c = "#include <pthread.h>
        static long (*step)(void), last;
        static pthread_key_t key;
        static void destroy(void *unused) { last = step(); }
        static void *run(void *unused) { step(); pthread_key_create(&key, destroy); pthread_setspecific(key, &key); return 0; }
        long on_thread(long (*work)(void)) { pthread_t id; step = work; pthread_create(&id, 0, run, 0); pthread_join(id, 0); return last; }";
    let air = "import fn on_thread(ptr) -> i64|thread global own: i64 = 5
        fn step() -> i64 {|global.get own|push i64 1|i64.add|dup|global.set own|}|addr step|call on_thread";
    assert_eq!(with_library(c, air), "7\n");
}

#[test]
#[cfg_attr(not(jit_host), ignore = "only the JIT calls C")]
fn a_coroutine_has_the_globals_of_the_thread_that_resumes_it() {
    let c = "#include <pthread.h>
        #include <ucontext.h>
        static ucontext_t caller, coroutine;
        static char stack[1 << 20];
        void yield(void) { swapcontext(&coroutine, &caller); }
        static void *resume(void *unused) { swapcontext(&caller, &coroutine); return 0; }
        void on_two_threads(void (*body)(void)) {
            pthread_t first;
            getcontext(&coroutine);
            coroutine.uc_stack.ss_sp = stack, coroutine.uc_stack.ss_size = sizeof stack, coroutine.uc_link = &caller;
            makecontext(&coroutine, body, 0);
            pthread_create(&first, 0, resume, 0), pthread_join(first, 0), resume(0);
        }";
    let air = "import fn yield()|import fn on_two_threads(ptr)|thread global own: i64 = 5|global seen: i64
        fn body() {|push i64 6|global.set own|call yield|global.get own|global.set seen|}
        push i64 77|global.set own|addr body|call on_two_threads|global.get seen";
    assert_eq!(with_library(c, air), "77\n");
}
