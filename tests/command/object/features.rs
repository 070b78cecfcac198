//! `--features`, for each processor on any host.

use std::fs;

use airloom::backend::Processor;
use airloom::backend::object::{Output, Target};
use airloom::diag::Code;
use airloom::engine::{Engine, Input};
use iced_x86::{Decoder, Mnemonic};
use object::{Object, ObjectSection};

use super::Folder;

fn machine_code(folder: &Folder, options: &str) -> Vec<u8> {
    folder.all(&[&format!("airloom build a.air --object -o a.o {options}")]);
    let bytes = fs::read(folder.0.join("a.o")).unwrap();
    object::File::parse(&*bytes).unwrap().section_by_name(".text").unwrap().data().unwrap().to_vec()
}

#[test]
fn features_levels_and_what_they_imply_show_in_the_code_for_x86_64() {
    use Mnemonic::{Popcnt, Roundsd, Shlx, Vroundsd};

    let folder = Folder::new();
    folder.with_air(
        "a.air",
        "export fn f(a: i64, b: i64, x: f64) -> f64 {|local.get a|local.get b|i64.shl|i64.popcnt|\
        f64.convert_i64_s|local.get x|f64.floor|f64.add|}",
    );
    for (options, expected) in [
        ("", &[][..]),
        ("--features x86-64", &[]),
        ("--features popcnt", &[Popcnt]),
        ("--features popcnt,bmi2", &[Popcnt, Shlx]),
        ("--features bmi2 --features popcnt", &[Popcnt, Shlx]),
        ("--features sse4.2", &[Roundsd]),
        ("--features avx2", &[Vroundsd]),
        ("--features x86-64-v2", &[Popcnt, Roundsd]),
        ("--features x86-64-v3", &[Popcnt, Shlx, Vroundsd]),
    ] {
        let code = machine_code(&folder, &format!("--target x86_64 {options}"));
        let used = Vec::from_iter(Decoder::new(64, &code, 0).into_iter().map(|it| it.mnemonic()));
        let optional = [Popcnt, Shlx, Roundsd, Vroundsd].into_iter().filter(|it| used.contains(it));
        assert_eq!(Vec::from_iter(optional), expected, "{options}");
    }
}

#[test]
fn a_version_of_aarch64_brings_its_atomics() {
    let folder = Folder::new();
    folder.with_air("a.air", "export fn f(p: ptr, n: i64) -> i64 {|local.get p|local.get n|i64.atomic_add|}");
    for (options, expected) in
        [("", false), ("--features armv8-a", false), ("--features lse", true), ("--features armv8.1-a", true)]
    {
        let code = machine_code(&folder, &format!("--target aarch64 {options}"));
        // `ldaddal` on words of 64 bits, with any registers.
        let is_ldaddal = |word: &[u8; 4]| u32::from_le_bytes(*word) & 0xffe0_fc00 == 0xf8e0_0000;
        assert_eq!(code.as_chunks().0.iter().any(is_ldaddal), expected, "{options}");
    }
}

#[test]
fn a_feature_can_spare_a_program_the_linker() {
    let folder = Folder::new();
    folder.with_air("a.air", "push f64 2|dup|dup|f64.fma");
    let build = "env CC=absent airloom build a.air --target x86_64 -o out";
    folder.refuses(build, 1, &["E0903"]);
    folder.all(&[&format!("{build} --features fma")]);
}

#[test]
fn an_unknown_or_conflicting_feature_is_refused() {
    let folder = Folder::new();
    folder.with("a.wist", "1");
    let build = "airloom build a.wist -o out --target";
    folder.refuses(&format!("{build} x86_64 --features bmi2,popcount"), 1, &["did you mean `popcnt`"]);
    folder.refuses(&format!("{build} aarch64 --features avx2"), 1, &["no feature `avx2`", "lse, armv8-a"]);

    let build = Engine::default().build(Input::air("nop".into())).unwrap();
    let mut target = Target::from(Output::Executable);
    target.features = vec![if Processor::HOST == Processor::X86_64 { "avx" } else { "lse" }.to_owned()];
    assert!(build.clone().link(target.clone()).is_ok());
    target.host_features = true;
    assert_eq!(build.link(target).unwrap_err()[0].code, Code::Argument);
}
