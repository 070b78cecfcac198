//! Functions of MIR, built by hand under either convention.

use airloom::diag::Diagnostic;
use airloom::mir::{AbiId, Arg, Builder, Class, Linkage, Module, Place, Reg, SymbolId, Verified};
use airloom::x86_64::{self, TARGET, cc, reg, row};

use crate::machine::emulator;

pub type Built = Result<Verified, Diagnostic>;

/// `Arg`s from anything that makes one.
macro_rules! args {
    ($($arg:expr),*) => { &[$(airloom::mir::Arg::from($arg)),*] };
}
pub(crate) use args;

pub fn values<const N: usize>(f: &mut Builder) -> [Reg; N] {
    [Class::General; N].map(|class| f.value(class))
}

/// Starts a function of `count` integers.
pub fn start(abi: AbiId, count: usize) -> Result<(Builder, Vec<Reg>), Diagnostic> {
    let (places, bytes) = emulator::places(abi, count);
    let mut f = Builder::new(&TARGET, abi, bytes);
    let params = Vec::from_iter(places.iter().map(|_| f.value(Class::General)));
    let taken = params.iter().zip(&places).filter_map(|(&value, place)| match *place {
        Place::Reg(register) => Some(Arg::output(value, register)),
        Place::Stack(_) => None,
    });
    f.emit(row::ENTRY, &Vec::from_iter(taken))?;
    for (&value, place) in params.iter().zip(places) {
        if let Place::Stack(offset) = place {
            f.emit(row::MOV64, args![value, Arg::incoming(offset as i32)])?;
        }
    }
    Ok((f, params))
}

pub fn call(f: &mut Builder, abi: AbiId, target: Arg, arguments: &[Reg]) -> Result<Reg, Diagnostic> {
    let ((places, bytes), result) = (emulator::places(abi, arguments.len()), f.value(Class::General));
    let mut operands = vec![target, Arg::output(result, reg::RAX)];
    for (&value, place) in arguments.iter().zip(places) {
        match place {
            Place::Reg(register) => operands.push(Arg::input(value, register)),
            Place::Stack(offset) => _ = f.emit(row::STORE64, args![Arg::outgoing(offset as i32), value])?,
        }
    }
    f.call(row::CALL, abi, bytes, &operands).map(|_| result)
}

pub fn finish(mut f: Builder, result: Reg) -> Built {
    f.emit(row::RET, &[Arg::input(result, reg::RAX)])?;
    f.finish()
}

/// On physical registers alone. The back edge exchanges two of them, and they are callee-saved.
pub fn fibonacci(abi: AbiId) -> Built {
    let (mut f, params) = start(abi, 1)?;
    let ([a, b, n], [zero, one]) =
        ([reg::RBX, reg::R12, reg::RSI].map(Reg::from), [0, 1].map(|bits| f.constant(Class::General, bits)));
    let [head, body, done] = [&[a, b, n][..], &[], &[]].map(|params| f.block(params));
    f.branch(row::JMP, &[], &[(head, &[zero, one, params[0]])])?;
    f.switch_to(head).emit(row::SUB64, args![n, n, 1])?.branch(
        row::JCC,
        args![cc::B],
        &[(done, &[]), (body, &[])],
    )?;
    f.switch_to(body).emit(row::ADD64, args![a, a, b])?.branch(row::JMP, &[], &[(head, &[b, a, n])])?;
    f.switch_to(done);
    finish(f, a)
}

pub fn factorial(abi: AbiId, itself: SymbolId) -> Built {
    let (mut f, params) = start(abi, 1)?;
    let ([less, product, result], one) = (values(&mut f), f.constant(Class::General, 1));
    let [recurse, done] = [&[][..], &[result]].map(|params| f.block(params));
    f.emit(row::SUB64, args![less, params[0], 1])?.branch(
        row::JCC,
        args![cc::BE],
        &[(done, &[one]), (recurse, &[])],
    )?;
    let smaller = call(f.switch_to(recurse), abi, itself.into(), &[less])?;
    f.emit(row::IMUL64, args![product, params[0], smaller])?.branch(row::JMP, &[], &[(done, &[product])])?;
    f.switch_to(done);
    finish(f, result)
}

/// Calls `callee` through a pointer that it keeps at the far end of a frame of `frame_bytes`, and divides by 3.
pub fn indirect(abi: AbiId, callee: SymbolId, frame_bytes: u32) -> Built {
    let (mut f, params) = start(abi, 1)?;
    let ([address, quotient], slot) = (values(&mut f), f.slot(frame_bytes, 8)?);
    let [zero, three] = [0, 3].map(|bits| f.constant(Class::General, bits));
    f.emit(row::LEA64, args![address, callee])?.emit(row::STORE64, args![Arg::slot(slot, 0), address])?;
    let result = call(&mut f, abi, Arg::slot(slot, 0), &params)?;
    f.emit(row::DIV64, args![quotient, reg::RDX, result, zero, three])?;
    finish(f, quotient)
}

pub fn declare<const N: usize>(names: [&str; N]) -> (Module, [SymbolId; N]) {
    let mut module = Module::new();
    let symbols = names.map(|name| module.declare(name, Linkage::Export).unwrap());
    (module, symbols)
}

/// The functions one after another, with their calls resolved. The first is at 0.
pub fn link(functions: &[(SymbolId, &Verified)]) -> Vec<u8> {
    let codes = Vec::from_iter(functions.iter().map(|it| x86_64::assemble(it.1, false)));
    let (mut image, mut starts) = (Vec::new(), Vec::new());
    for code in &codes {
        starts.push(image.len());
        image.extend(code.bytes());
        image.resize(image.len().next_multiple_of(16), 0);
    }
    for (code, start) in codes.iter().zip(&starts) {
        for (offset, symbol, addend) in code.relocations() {
            let (field, target) =
                (start + offset as usize, starts[functions.iter().position(|it| it.0 == symbol).unwrap()]);
            image[field..field + 4].copy_from_slice(&(target as i32 - field as i32 + addend).to_le_bytes());
        }
    }
    image
}
