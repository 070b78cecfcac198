//! Objects, linked by the system's C compiler.

use std::fs;

use airloom::backend::object::{Abi, Format, Output};
use airloom::catalog::rows::Str;
use airloom::catalog::{Constant, Intrinsic, IntrinsicInfo, Type};
use airloom::diag::Code;
use airloom::engine::{Engine, Input};

use super::Folder;
use crate::common::values::{edges, list, sampled_product};

#[test]
fn floats_print_as_rust_prints_them() {
    let (folder, mut random) = (Folder::new(), fastrand::Rng::with_seed(5));
    let each = r#"#include <stdio.h>
        unsigned long airloom_binding_x; int airloom_main(void);
        int main(void) { while (scanf("%lx", &airloom_binding_x) == 1) airloom_main(); return 0; }"#;
    folder.with("each.c", each);
    for (ty, width, exponents) in [(Type::F32, 23, 1u64 << 8), (Type::F64, 52, 1 << 11)] {
        let bits = |text: &str| Constant::parse(ty, text).map(Constant::bits);
        let mut values: Vec<u64> = edges(ty).into_iter().filter_map(bits).collect();
        let powers =
            (0..exponents).map(|it| it << width).chain((-324..309).filter_map(|it| bits(&format!("1e{it}"))));
        values.extend(powers.flat_map(|bits| [bits.saturating_sub(1), bits, bits + 1]));
        for _ in 0..3000 {
            // Any bits; few digits; and few bits, where two shortest spellings can be equally near.
            values.push(random.u64(..=u64::MAX >> (64 - 8 * ty.bytes())));
            values.extend(bits(&format!("{}e{}", random.u32(..100_000), random.i32(-12..25))));
            values.push((exponents / 2 + random.u64(width - 12..width)) << width | random.u64(..1 << width));
        }
        folder.with("values", values.iter().map(|bits| format!("{bits:x}\n")).collect::<String>());
        let printed = folder.with_air("a.air", &format!("extern x: {ty}|extern.get x")).all(&[
            "airloom build a.air --object -o a.o",
            "cc each.c a.o -o each",
            "./each < values",
        ]);
        assert_eq!(printed.lines().count(), values.len());
        for (line, bits) in printed.lines().zip(values) {
            let expected = if ty == Type::F32 {
                f32::from_bits(bits as u32).to_string()
            } else {
                f64::from_bits(bits).to_string()
            };
            assert_eq!(line, expected, "{ty} {bits:#x}");
        }
    }
}

/// Whether by an instruction, the runtime or the C library.
#[test]
fn every_row_with_an_eval_gives_its_result_in_a_shared_library() {
    let types = |info: &IntrinsicInfo| info.params.iter().map(|slot| slot.or(Type::I64)).collect::<Vec<_>>();
    let rows: Vec<_> = Intrinsic::built_in()
        .map(Intrinsic::info)
        .filter(|it| it.eval.is_some() && it.params.len() <= 6 && it.results.len() == 1)
        // The calls below pass each value in one word.
        .filter(|it| !it.params.iter().chain(it.results).any(|slot| slot.or(Type::I64).is_wide()))
        .collect();
    let function = |info: &&IntrinsicInfo| {
        let params = list(types(info).iter().enumerate().map(|(index, ty)| format!("p{index}: {ty}")));
        let gets: String = (0..info.params.len()).map(|index| format!("local.get p{index}|")).collect();
        format!(
            "export fn \"{0}\"({params}) -> {1} {{|{gets}{0}|}}|",
            info.name,
            info.results[0].or(Type::I64)
        )
    };
    // A new row need not have any of the three.
    let engine = Engine::default();
    let is_offered = |info: &&IntrinsicInfo| {
        let build = engine.build(Input::air(function(info).replace('|', "\n").into()));
        let image = build.and_then(|build| build.link(Output::Object(Format::Elf, Abi::SysV)));
        !image.is_err_and(|errors| matches!(errors[0].code, Code::AheadOfTime | Code::Unsupported))
    };
    let rows: Vec<_> = rows.into_iter().filter(is_offered).collect();
    assert!(rows.len() >= 189, "only {} rows can be in an object", rows.len());
    let (folder, mut random) = (Folder::new(), fastrand::Rng::with_seed(7));
    folder.with_air("rows.air", &rows.iter().map(function).collect::<String>());
    folder
        .all(&["airloom build rows.air --object -o rows.o", "cc -shared -Wl,-z,text rows.o -lm -o rows.so"]);
    let c_text = |text: String| std::ffi::CString::new(text).unwrap();
    // SAFETY: the library has no initializer.
    let library = unsafe {
        libc::dlopen(c_text(folder.0.join("rows.so").display().to_string()).as_ptr(), libc::RTLD_NOW)
    };
    assert!(!library.is_null());
    let strings = ["a", "ab", "b", "aab", "abab", "miljö", "ö", ""].map(Str::new);
    for info in rows {
        let (types, result) = (types(info), info.results[0].or(Type::I64));
        let mut values = |&ty: &Type| -> Vec<u64> {
            let mut literals: Vec<String> = edges(ty).into_iter().map(str::to_owned).collect();
            match ty {
                Type::Str => return strings.iter().map(|it| it as *const Str as u64).chain([0]).collect(),
                Type::I32 => {
                    literals.extend((-45..45).step_by(4).chain([308, 309, -308]).map(|it| it.to_string()))
                }
                Type::F32 | Type::F64 => literals
                    .extend((0..30).map(|_| format!("{}5e{}", random.i32(-9999..9999), random.i32(-8..4)))),
                _ => {}
            }
            literals.iter().map(|text| Constant::parse(ty, text).unwrap().bits()).collect()
        };
        for arguments in sampled_product(types.iter().map(&mut values), 10_000) {
            let mut slots = [&arguments[..], &[0]].concat();
            // SAFETY: there is a slot per parameter and one to spare, each a valid value of its type.
            if unsafe { info.eval.unwrap()(slots.as_mut_ptr(), 0, std::ptr::null_mut()) }
                .into_result()
                .is_err()
            {
                continue;
            }
            let nth = |is_float, nth| {
                types
                    .iter()
                    .zip(&arguments)
                    .filter(|it| it.0.is_float() == is_float)
                    .nth(nth)
                    .map_or(0, |it| *it.1)
            };
            let [a, b, c, d, e, f] = std::array::from_fn(|index| nth(false, index));
            let [s, t, u, v, w, x] = std::array::from_fn(|index| f64::from_bits(nth(true, index)));
            type Function<T> =
                Option<extern "C" fn(u64, u64, u64, u64, u64, u64, f64, f64, f64, f64, f64, f64) -> T>;
            // SAFETY: these types pass six arguments of each class in registers, and take the result from its own.
            let found = unsafe {
                use std::mem::transmute;
                let address = libc::dlsym(library, c_text(info.name.to_owned()).as_ptr());
                match result.is_float() {
                    true => transmute::<*mut libc::c_void, Function<f64>>(address).unwrap()(
                        a, b, c, d, e, f, s, t, u, v, w, x,
                    )
                    .to_bits(),
                    false => transmute::<*mut libc::c_void, Function<u64>>(address).unwrap()(
                        a, b, c, d, e, f, s, t, u, v, w, x,
                    ),
                }
            };
            let canonical = |bits: u64| match result {
                Type::F32 if f32::from_bits(bits as u32).is_nan() => None,
                Type::F64 if f64::from_bits(bits).is_nan() => None,
                _ => Some(bits << (64 - 8 * result.bytes())),
            };
            assert_eq!(canonical(found), canonical(slots[0]), "{} {arguments:x?}", info.name);
        }
    }
}

const LIBRARY: &str = "import fn twice(i64) -> i64|import global offset: i64|export global calls: i32 = 5|\
    export data greeting = \"hello\\0\"|fn halve(x: f64) -> f64 {|local.get x|push f64 2|f64.div|f64.floor|}|\
    export fn mixed(a: i64, x: f64, s: str) -> f64 {|global.get calls|push i32 1|i32.add|global.set calls|\
    local.get a|call twice|global.get offset|i64.add|local.get s|str.len|i64.add|f64.convert_i64_s|\
    local.get x|func.ref halve|call_indirect (f64) -> f64|f64.add|}|\
    export fn divide(a: i32, b: i32) -> i32 {|local.get a|local.get b|i32.div_s|}|\
    extern scale: i64|extern base: i64|extern.get scale|extern.get base|i64.mul";

const USER: &str = r#"#include <stdio.h>
    #include <stdlib.h>
    struct str { const char *bytes; size_t size; };
    ABI double mixed(long, double, const struct str *); ABI int divide(int, int); ABI long my_program(void);
    ABI long twice(long a) { return 2 * a; }
    ABI void on_trap(int kind, int at) { printf("trap %d %d\n", kind, at); exit(0); }
    extern int calls; extern char greeting[]; extern long my_binding_scale;
    long offset = 100, my_binding_base = 7;
    int main(void) {
        double sum = mixed(4, 7.0, &(struct str){"miljö", 6});
        long first = my_program();
        my_binding_scale++;
        printf("%g %d %s %ld %ld\n", sum, calls, greeting, first, my_program());
        return divide(1, 0);
    }"#;

#[test]
fn an_object_links_into_a_position_independent_program_under_each_convention() {
    let folder = Folder::new();
    folder.with_air("a.air", LIBRARY).with("user.c", USER);
    let trap = format!(
        "trap {} {}",
        airloom::catalog::TrapKind::DivideByZero as u32,
        LIBRARY.find("i32.div_s").unwrap()
    );
    let win64 = cfg!(target_arch = "x86_64").then_some(("win64", "ms_abi"));
    for (abi, attribute) in win64.into_iter().chain([("sysv", "")]) {
        let build = format!("airloom build a.air --object -o a.o --abi {abi} --set scale=3 --prefix my");
        let link =
            format!("cc -O2 -fPIE -pie -Wl,-z,text '-DABI=__attribute__(({attribute}))' user.c a.o -o user");
        let printed = folder.all(&[&format!("{build} --trap-handler on_trap"), &link, "./user"]);
        assert_eq!(printed, format!("116 6 hello 21 28\n{trap}\n"));
        folder.all(&[&build, &link]);
        assert_eq!(folder.run("./user").status, -libc::SIGILL);
    }
    let symbols = folder.all(&["nm -S a.o"]);
    for (kind, name) in [("t", "halve"), ("T", "mixed"), ("D", "calls"), ("W", "main")] {
        let line = symbols.lines().find(|line| line.ends_with(&format!(" {kind} {name}")));
        assert!(line.is_some_and(|line| line.split(' ').count() == 4), "no {name} with a size in {symbols}");
    }
    assert!(!folder.all(&["readelf -lW user"]).contains("RWE"));
}

#[test]
fn an_object_with_a_program_runs_by_itself() {
    let folder = Folder::new();
    folder.with("a.wist", "sin(x) + 2 ** x");
    let printed = folder.all(&["airloom build a.wist --set x=0.5 --object -o a.o", "cc a.o -lm -o a", "./a"]);
    assert_eq!(printed, folder.all(&["airloom run a.wist --set x=0.5"]));
    folder.with_air(
        "a.air",
        r#"import fn printf(ptr, ...) -> i32|data f = "%d\n\0"|addr f|push i32 42|call printf(ptr, i32)"#,
    );
    assert_eq!(folder.all(&["airloom build a.air --object -o a.o", "cc a.o -o a", "./a"]), "42\n3\n");
}

#[test]
fn a_wasm_module_is_initialized_once_whatever_is_called_first() {
    let module = r#"(module (global $count (mut i32) (i32.const 0))
        (func $get (export "get") (result i32) (global.get $count))
        (func $start (global.set $count (i32.add (call $get) (i32.const 7)))) (start $start))"#;
    let folder = Folder::new();
    folder.with("a.wat", module).all(&["airloom build a.wat --object -o a.o"]);
    for calls in ["", "get();", "airloom_program();", "get(); airloom_program();"] {
        let user =
            format!("int get(void); void airloom_program(void); int main(void) {{ {calls} return get(); }}");
        folder.with("user.c", user).all(&["cc user.c a.o -o user"]);
        assert_eq!(folder.run("./user").status, 7, "{calls}");
    }
}

#[test]
fn a_coff_object_has_its_symbols_and_relocations() {
    let folder = Folder::new();
    folder
        .with_air("a.air", LIBRARY)
        .all(&["airloom build a.air --object --target x86_64 --format coff -o a.obj"]);
    assert_eq!(fs::read(folder.0.join("a.obj")).unwrap()[..2], 0x8664u16.to_le_bytes());
    let (symbols, relocations) = (folder.all(&["nm a.obj"]), folder.all(&["objdump -r a.obj"]));
    assert!(
        [" T mixed\n", " U twice\n", " D calls\n", " U _write\n"].iter().all(|it| symbols.contains(it)),
        "{symbols}"
    );
    let has = |kind, name| relocations.lines().any(|line| line.contains(kind) && line.contains(name));
    assert!(has("REL32", "twice") && has("ADDR64", "offset"), "{relocations}");
}

#[test]
fn coff_objects_with_prefixes_share_no_symbol() {
    use object::{Object, ObjectSymbol};
    let folder = Folder::new();
    folder.with("a.wist", "1 + 1");
    let offered = |option: &str| {
        folder.all(&[&format!(
            "airloom build a.wist --object --target x86_64 --format coff -o a.obj {option}"
        )]);
        let bytes = fs::read(folder.0.join("a.obj")).unwrap();
        let file = object::File::parse(&*bytes).unwrap();
        let symbols = file.symbols().filter(|it| it.is_weak() || it.is_global() && !it.is_undefined());
        symbols.map(|it| it.name().unwrap().to_owned()).collect::<Vec<_>>()
    };
    assert_eq!(offered("--prefix one"), ["one_program", "one_main"]);
    assert!(offered("").contains(&"main".to_owned()));
}

#[test]
fn a_collector_in_c_moves_every_reference_that_the_stack_maps_list() {
    let code = "import fn allocate(i64) -> ref|import fn number(ref) -> i64|\
        export fn sum(n: i64) -> i64 {|local.get n|call allocate|local.get n|i64.eqz|jmp_if last|\
        local.get n|push i64 1|i64.sub|call sum|swap|call number|i64.add|ret|last:|call number|}";
    let collector = r#"#include <stdint.h>
        #include <stdio.h>
        #include <stdlib.h>
        struct row { const void *call; const int32_t *references; uint64_t count; uint32_t return_address, caller; };
        extern const struct { uint64_t count; struct row rows[]; } airloom_stack_maps;
        static long heap[1000], *top = heap, moved;
        static int order(const void *call, const void *row) { return (char *)call - (char *)((struct row *)row)->call; }
        long number(long *object) { return *object; }
        long *allocate(long n) {
            char **record = __builtin_frame_address(0), *base = 0; void *call = __builtin_return_address(0);
            for (struct row *row; (row = bsearch(call, airloom_stack_maps.rows, airloom_stack_maps.count, sizeof *row, order));) {
        #ifdef __aarch64__
                if (!base) base = *record + 8 - row->return_address;
        #else
                if (!base) base = (char *)record + 16;
        #endif
                for (uint64_t i = 0; i < row->count; i++, moved++) {
                    long **root = (long **)(base + row->references[i]);
                    *top = **root, **root = -1000, *root = top++;
                }
                call = *(void **)(base + row->return_address), base += row->caller;
            }
            return *top = n, top++;
        }
        long sum(long);
        int main(void) { long total = sum(10); printf("%ld %ld\n", total, moved); }"#;
    let folder = Folder::new();
    folder.with_air("a.air", code).with("collector.c", collector);
    let build = "airloom build a.air --object --stack-maps -o a.o";
    assert_eq!(folder.all(&[build, "cc -fPIE -pie -Wl,-z,text collector.c a.o -o a", "./a"]), "55 55\n");
}

#[test]
fn a_shared_library_and_its_user_see_the_same_variables_and_addresses() {
    let folder = Folder::new();
    let library = "export global counter: i32 = 0|export data text = \"a\"|import data step|\
        export fn bump() -> ptr {|global.get counter|addr step|i32.load|i32.add|global.set counter|\
        addr text|push i32 98|i32.store8|addr bump|}";
    let user = "#include <stdio.h>\nextern int counter; extern char text[1]; void *bump(void); int step = 5;
        int main(void) { counter = 10; int same = bump() == bump; printf(\"%d %c %d\", counter, *text, same); }";
    folder.with_air("a.air", library).with("user.c", user);
    folder.all(&["airloom build a.air --object -o a.o", "cc -shared a.o -o liba.so"]);
    for kind in ["-fPIE -pie", "-fno-PIE -no-pie"] {
        assert_eq!(folder.all(&[&format!("cc {kind} user.c ./liba.so -o user"), "./user"]), "15 b 1");
    }
}

#[test]
fn an_object_does_not_call_the_c_library_by_a_foreign_convention() {
    let folder = Folder::new();
    folder.with("a.wist", "sin(x)").with("b.wist", "x");
    for kind in ["--format elf --abi win64", "--format coff --abi sysv"] {
        let build =
            |name| format!("airloom build {name}.wist --set x=1 --object --target x86_64 {kind} -o out.o");
        assert!(folder.run(&build("a")).stderr.contains("another convention"));
        assert!(!folder.all(&[&build("b"), "nm out.o"]).contains("main"));
    }
}

#[test]
#[cfg(jit_host)]
fn a_named_library_comes_before_the_c_library() {
    let folder = Folder::new();
    folder
        .with("own.c", "int gamma(int x) { return x + 1; }")
        .with_air("a.air", "import fn gamma(i32) -> i32|push i32 41|call gamma");
    let run = "airloom run a.air --dialect trusted --library own.so";
    assert_eq!(folder.all(&["cc -w -shared -fPIC own.c -o own.so", run]), "42\n");
}
