//! Airloom and C call each other with generated signatures. `AIRLOOM_ABI_COUNT` sets how many each test tries.
#![cfg(all(jit_host, feature = "object"))]

#[path = "../common/child.rs"]
mod child;
mod signatures;

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use airloom::backend::object::{Abi, Format, Output};
use airloom::backend::{CLibrary, Options};
use airloom::diag::Source;
use airloom::engine::{Engine, Input};
use airloom::runtime::Store;
use airloom::{Dialect, Value};
use signatures::Sources;

/// How many signatures go into one pair of files.
const BATCH: u64 = 40;

/// Each batch of seeds, with an engine that optimizes or not, and a folder for its files.
fn batches(name: &str) -> impl Iterator<Item = (Range<u64>, Options, PathBuf)> {
    let count = env::var("AIRLOOM_ABI_COUNT").map_or(BATCH, |count| count.parse().expect("a number"));
    (0..count).step_by(BATCH as usize).map(move |first| {
        let (mut options, folder) = (
            Options::default(),
            Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("c_abi/{name}/{first}")),
        );
        (options.optimize, options.verify_each) = (first % (4 * BATCH) != BATCH, true);
        fs::create_dir_all(&folder).unwrap();
        (first..count.min(first + BATCH), options, folder)
    })
}

fn engine(options: Options) -> Engine {
    Engine::builder(Dialect::preset("trusted").unwrap()).options(options).build().unwrap()
}

fn compile(folder: &Path, arguments: &str) {
    run(folder, &mut child::shell(&format!("cc -O1 -w {arguments}")));
}

fn run(folder: &Path, command: &mut Command) {
    let output = command.current_dir(folder).output().unwrap();
    assert!(
        output.status.success(),
        "in {}: {}\n{}",
        folder.display(),
        output.status,
        String::from_utf8_lossy(&output.stderr)
    );
}

fn write(folder: &Path, air: &str, c: &str) -> Input {
    fs::write(folder.join("calls.air"), air).and_then(|()| fs::write(folder.join("calls.c"), c)).unwrap();
    Input::air(Source::new("calls.air", air))
}

fn objects_agree(abi: Abi) {
    for (seeds, options, folder) in batches(&format!("{abi:?}")) {
        let Sources { air, c } = Sources::generate(seeds, abi == Abi::Win64);
        let input =
            write(&folder, &air, &(c + "ABI int run(void);\nint main(void) { return run() != 0; }\n"));
        let image = engine(options)
            .build(input)
            .and_then(|build| build.link(Output::Object(Format::Elf, abi)))
            .unwrap();
        fs::write(folder.join("air.o"), image.bytes()).unwrap();
        compile(&folder, "-fPIE -pie calls.c air.o -o calls");
        run(&folder, &mut child::built(folder.join("calls")));
    }
}

#[test]
fn objects_for_linux_agree_with_c() {
    objects_agree(Abi::SysV);
}

#[test]
#[cfg(target_arch = "x86_64")]
fn win64_objects_agree_with_c() {
    objects_agree(Abi::Win64);
}

#[test]
fn the_jit_agrees_with_c() {
    for (seeds, mut options, folder) in batches("jit") {
        let Sources { air, c } = Sources::generate(seeds, false);
        let input = write(&folder, &(air + "call run"), &c);
        compile(&folder, "-shared -fPIC calls.c -o calls.so");
        // SAFETY: the library has no initializer, and the program declares its functions as it defines them.
        let program = unsafe {
            options.c_library = Some(CLibrary::open(&folder.join("calls.so")).unwrap());
            engine(options).compile_trusted(input).unwrap()
        };
        let mut store = Store::new();
        let instance = store.instantiate(&program, |_, _| None).unwrap();
        assert_eq!(store.run(instance, &mut []).unwrap(), Some(Value::I32(0)), "in {}", folder.display());
    }
}

#[test]
fn generated_signatures_print_and_parse_back() {
    let parse = |text: &str| airloom::air::parse(&Source::new("calls.air", text)).unwrap();
    let first = parse(&Sources::generate(0..BATCH, false).air);
    let second = parse(&first.to_string());
    let signatures = |module: &airloom::air::Module| {
        let decls = module.declarations();
        std::collections::BTreeMap::from_iter(
            decls.functions().map(|(id, name, _)| (name.to_owned(), decls.signature_of(id).to_string())),
        )
    };
    assert_eq!((signatures(&first), first.to_string()), (signatures(&second), second.to_string()));
}
