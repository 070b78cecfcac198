//! The bytes of a method's body (ECMA-335, II.25.4).

use super::Tokens;
use crate::backend::cil::assembly::Assembly;
use crate::backend::cil::il::*;

/// An instruction in the shortest form that holds its operand.
struct Form {
    instruction: Instruction,
    /// What is added to its opcode, where a run of opcodes has the operand built in.
    step: u16,
    operand: u64,
    operand_bytes: usize,
}

impl Form {
    fn new(instruction: Instruction, operand: u64, operand_bytes: usize) -> Form {
        Form { instruction, step: 0, operand, operand_bytes }
    }

    fn of_variable(index: u32, first: Option<Instruction>, short: Instruction, long: Instruction) -> Form {
        match (index, first) {
            (0..4, Some(first)) => Form { step: index as u16, ..Form::new(first, 0, 0) },
            (0..256, _) => Form::new(short, index.into(), 1),
            _ => Form::new(long, index.into(), 2),
        }
    }

    /// `None` for what is no instruction. A jump's distance is left zero.
    fn of(op: Op, tokens: &mut Tokens) -> Option<Form> {
        use Instruction as I;
        use Variable::{Argument, Local};
        Some(match op {
            Op::Plain(instruction) => Form::new(instruction, 0, 0),
            Op::Jump(instruction, _) => Form::new(instruction, 0, 4),
            Op::Method(instruction, method) => Form::new(instruction, tokens.method(method).into(), 4),
            Op::Field(instruction, field) => Form::new(instruction, tokens.field(field).into(), 4),
            Op::Type(instruction, class) => Form::new(instruction, tokens.class(class).into(), 4),
            Op::Text(text) => Form::new(I::LDSTR, tokens.string(text).into(), 4),
            Op::I32(value @ -1..=8) => Form { step: (value + 1) as u16, ..Form::new(I::LDC_I4_M1, 0, 0) },
            Op::I32(value @ -128..=127) => Form::new(I::LDC_I4_S, value as u64, 1),
            Op::I32(value) => Form::new(I::LDC_I4, value as u64, 4),
            Op::I64(value) => Form::new(I::LDC_I8, value as u64, 8),
            Op::F32(value) => Form::new(I::LDC_R4, value.to_bits().into(), 4),
            Op::F64(value) => Form::new(I::LDC_R8, value.to_bits(), 8),
            Op::Load(Argument(index)) => Form::of_variable(index, Some(I::LDARG_0), I::LDARG_S, I::LDARG),
            Op::Load(Local(index)) => Form::of_variable(index, Some(I::LDLOC_0), I::LDLOC_S, I::LDLOC),
            Op::Store(Argument(index)) => Form::of_variable(index, None, I::STARG_S, I::STARG),
            Op::Store(Local(index)) => Form::of_variable(index, Some(I::STLOC_0), I::STLOC_S, I::STLOC),
            Op::Address(Argument(index)) => Form::of_variable(index, None, I::LDARGA_S, I::LDARGA),
            Op::Address(Local(index)) => Form::of_variable(index, None, I::LDLOCA_S, I::LDLOCA),
            Op::Switch(count) => Form::new(I::SWITCH, count.into(), 4),
            Op::Case(_) | Op::Label(_) | Op::Try | Op::Catch(_) | Op::Finally | Op::EndTry => return None,
        })
    }

    fn write(&self, out: &mut Vec<u8>) {
        let code = self.instruction.info().code + self.step;
        out.extend(&code.to_be_bytes()[usize::from(code < 0x100)..]);
        out.extend(&self.operand.to_le_bytes()[..self.operand_bytes]);
    }
}

/// The deepest that the stack gets. One pass finds it, as it does for a verifier.
fn most_stack(assembly: &Assembly, code: &[Op]) -> i32 {
    let (mut depth, mut most, mut at_label) = (0, 0, rustc_hash::FxHashMap::default());
    for op in code {
        let instruction = match *op {
            Op::Plain(it) | Op::Jump(it, _) | Op::Method(it, _) | Op::Field(it, _) | Op::Type(it, _) => {
                Some(it)
            }
            _ => None,
        };
        let info = instruction.map(Instruction::info);
        depth += info.and_then(|it| it.change).unwrap_or_else(|| match *op {
            Op::Method(instruction, method) => {
                let method = assembly.method(method);
                let this = i32::from(!method.modifiers.contains(Modifiers::STATIC));
                let gain = if instruction == Instruction::NEWOBJ {
                    1
                } else {
                    i32::from(method.result.is_some()) - this
                };
                gain - method.params.len() as i32
            }
            Op::Store(_) | Op::Switch(_) => -1,
            Op::Plain(_) | Op::Case(_) | Op::Label(_) | Op::Try | Op::Finally | Op::EndTry => 0,
            _ => 1,
        });
        match *op {
            Op::Jump(_, label) | Op::Case(label) => _ = at_label.insert(label, depth),
            Op::Label(label) => depth = at_label.get(&label).copied().unwrap_or(depth),
            _ => {}
        }
        most = most.max(depth);
        if info.is_some_and(|it| it.stops) {
            depth = 0;
        }
    }
    most
}

/// A protected region and the handler that follows it, by their offsets in the code.
#[derive(Default)]
struct Clause {
    start: u32,
    handler: u32,
    end: u32,
    /// The token of the class that it catches. A `finally` has none.
    class: Option<u32>,
}

impl Clause {
    fn words(&self) -> [u32; 6] {
        const CATCH: u32 = 0;
        const FINALLY: u32 = 2;
        let Clause { start, handler, end, class } = *self;
        let kind = if class.is_some() { CATCH } else { FINALLY };
        [kind, start, handler - start, handler, end - handler, class.unwrap_or(0)]
    }
}

/// The instructions, and the words of each clause.
fn instructions(code: &[Op], tokens: &mut Tokens) -> (Vec<u8>, Vec<[u32; 6]>) {
    let (mut out, mut clauses, mut open) = (Vec::new(), Vec::new(), Vec::new());
    // Each jump is where its distance goes, where that counts from, and its label.
    let (mut places, mut jumps, mut switch_end) = (Vec::new(), Vec::new(), 0);
    for &op in code {
        if let Some(form) = Form::of(op, tokens) {
            form.write(&mut out);
        }
        let here = out.len();
        match op {
            Op::Jump(_, label) => jumps.push((here - 4, here, label)),
            Op::Switch(count) => switch_end = here + 4 * count as usize,
            Op::Case(label) => {
                jumps.push((here, switch_end, label));
                out.extend([0; 4]);
            }
            Op::Label(label) => {
                places.resize(places.len().max(label.index() + 1), None);
                places[label.index()] = Some(here);
            }
            Op::Try => open.push(Clause { start: here as u32, ..Clause::default() }),
            Op::Catch(_) | Op::Finally => {
                let clause = open.last_mut().expect("a handler follows its region");
                clause.handler = here as u32;
                if let Op::Catch(class) = op {
                    clause.class = Some(tokens.class(class));
                }
            }
            Op::EndTry => {
                let clause = open.pop().expect("a handler ends once");
                clauses.push(Clause { end: here as u32, ..clause }.words());
            }
            _ => {}
        }
    }
    for (at, from, label) in jumps {
        let target: usize = places[label.index()].expect("a label that is jumped to is placed");
        out[at..at + 4].copy_from_slice(&(target.wrapping_sub(from) as u32).to_le_bytes());
    }
    (out, clauses)
}

/// Appends a body with the long form of the header. `None` if its stack gets too deep for that.
pub fn write(out: &mut Vec<u8>, method: &Method, locals: u32, tokens: &mut Tokens) -> Option<()> {
    const FAT_HEADER_WITH_ZEROED_LOCALS: u16 = 0x3013;
    const MORE_SECTIONS: u16 = 0x8;
    const FAT_EXCEPTION_TABLE: u32 = 0x41;
    let (code, clauses) = instructions(&method.code, tokens);
    let flags = FAT_HEADER_WITH_ZEROED_LOCALS | if clauses.is_empty() { 0 } else { MORE_SECTIONS };
    out.extend(flags.to_le_bytes());
    out.extend(u16::try_from(most_stack(tokens.assembly, &method.code)).ok()?.to_le_bytes());
    out.extend([code.len() as u32, locals].into_iter().flat_map(u32::to_le_bytes));
    out.extend(code);
    super::align(out);
    if !clauses.is_empty() {
        let header = FAT_EXCEPTION_TABLE | (4 + size_of_val(&clauses[..]) as u32) << 8;
        out.extend([header].into_iter().chain(clauses.into_iter().flatten()).flat_map(u32::to_le_bytes));
    }
    Some(())
}
