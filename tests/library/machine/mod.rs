//! The machine layer through its public API. The code runs on an emulator, and so on any host.

mod edges;
mod emulator;
#[cfg(feature = "object")]
mod files;
mod mistakes;
mod programs;

use airloom::mir::{AbiId, Arg, Class};
use airloom::x86_64::{abi, cc, reg, row};
use programs::{args, values};

const CONVENTIONS: [AbiId; 2] = [abi::SYSV, abi::WIN64];

#[test]
fn functions_built_by_hand_run_under_both_conventions() {
    let (_, [main, callee]) = programs::declare(["main", "callee"]);
    for abi in CONVENTIONS {
        let (fibonacci, factorial) =
            (programs::fibonacci(abi).unwrap(), programs::factorial(abi, callee).unwrap());
        assert_eq!(
            emulator::call(&programs::link(&[(main, &fibonacci)]), 0, abi, &[90]),
            Some(2880067194370816120)
        );
        assert_eq!(
            emulator::call(&programs::link(&[(callee, &factorial)]), 0, abi, &[20]),
            Some(2432902008176640000)
        );
        // No probe, probes one by one, and a loop of them.
        for frame_bytes in [8, 4000, 4096, 3 * 4096 + 4088, 5 * 4096, 100_000] {
            let indirect = programs::indirect(abi, callee, frame_bytes).unwrap();
            assert_eq!(
                emulator::call(&programs::link(&[(main, &indirect), (callee, &factorial)]), 0, abi, &[5]),
                Some(40)
            );
        }
    }
}

#[test]
fn a_result_leaves_a_register_that_the_function_also_names() -> Result<(), airloom::diag::Diagnostic> {
    for abi in CONVENTIONS {
        let (mut f, params) = programs::start(abi, 2)?;
        let ([low, high, sum, total], vector) = (values(&mut f), f.value(Class::Vector));
        f.emit(row::MUL64_WIDE, args![low, high, params[0], params[1]])?
            .emit(row::MOV64, args![reg::RAX, 1000])?;
        f.emit(row::TO_VECTOR64, args![vector, low])?.emit(row::MOVAPS, args![reg::XMM9, vector])?;
        f.emit(row::NOP, &[Arg::clobber(reg::RBX), Arg::clobber(reg::RDX)])?;
        f.emit(row::ADD64, args![sum, low, reg::RAX])?.emit(row::ADD64, args![total, sum, high])?;
        let image = programs::link(&[(programs::declare(["f"]).1[0], &programs::finish(f, total)?)]);
        assert_eq!(emulator::call(&image, 0, abi, &[(1 << 63) + 1, 6]), Some(1009));
    }
    Ok(())
}

#[test]
fn a_zero_that_is_made_before_an_increment_keeps_the_carry() -> Result<(), airloom::diag::Diagnostic> {
    let (mut f, params) = programs::start(abi::SYSV, 1)?;
    let ([one, chosen], zero) = (values(&mut f), f.constant(Class::General, 0));
    f.emit(row::CMP64, args![params[0], 10])?.emit(row::INC64, args![one, zero])?;
    f.emit(row::CMOV64, args![chosen, one, params[0], cc::B])?;
    let image = programs::link(&[(programs::declare(["f"]).1[0], &programs::finish(f, chosen)?)]);
    assert_eq!([5, 50].map(|n| emulator::call(&image, 0, abi::SYSV, &[n])), [Some(5), Some(1)]);
    Ok(())
}

#[test]
#[should_panic(expected = "RSI changed")]
fn the_emulator_notices_a_broken_convention() {
    let function = programs::fibonacci(abi::SYSV).unwrap();
    let mut image = programs::link(&[(programs::declare(["f"]).1[0], &function)]);
    // `xor edi, edi` first, for a System V argument of zero.
    image.splice(0..0, [0x31, 0xff]);
    emulator::call(&image, 0, abi::WIN64, &[0]);
}

#[test]
fn a_module_prints_the_same_whatever_its_ids() {
    let (mut module, [factorial, data]) = programs::declare(["factorial", "two words"]);
    module.define(factorial, programs::factorial(abi::WIN64, factorial).unwrap()).unwrap();
    module.define_data(data, "a\n").unwrap();
    let expected = r#"export fn factorial win64 {
b0:
  entry rcx -> v0
  sub64 v1, v0, 1
  jcc be => b2(=0x1), b1
b1:
  call factorial, rax -> v2, rcx <- v1
  imul64 v3, v0, v2
  jmp => b2(v3)
b2(v4):
  ret rax <- v4
}
export data "two words" = "a\n"
"#;
    assert_eq!(module.to_string(), expected);
}
