//! A small x86-64 over iced-x86's decoder: the integer instructions, vector moves, and the rules of a convention.

use std::collections::HashMap;

use airloom::mir::{AbiId, Place};
use airloom::x86_64::{TARGET, abi};
use iced_x86::{ConditionCode, Decoder, DecoderOptions, Instruction, Mnemonic, OpKind, Register};

pub const CODE: u64 = 0x40_0000;
const STACK_TOP: u64 = 0x7fff_0000_0000;
const RETURN_ADDRESS: u64 = 0xdead_0000;
const PAGE: u64 = 4096;
const MOST_STEPS: usize = 5_000_000;
const RAX: usize = 0;
const RDX: usize = 2;
const RSP: usize = 4;

/// What the two specifications say, written out here so that a mistake in Airloom's tables shows.
struct Convention {
    arguments: &'static [Register],
    callee_saved: Vec<Register>,
    shadow_space: u64,
    red_zone: u64,
}

impl Convention {
    fn of(id: AbiId) -> Convention {
        use Register::*;
        let common = [RBX, RBP, R12, R13, R14, R15].into_iter();
        if id == abi::WIN64 {
            let callee_saved =
                common.chain([RSI, RDI]).chain((6..16u32).map(|number| XMM0 + number)).collect();
            Convention { arguments: &[RCX, RDX, R8, R9], callee_saved, shadow_space: 32, red_zone: 0 }
        } else {
            Convention {
                arguments: &[RDI, RSI, RDX, RCX, R8, R9],
                callee_saved: common.collect(),
                shadow_space: 0,
                red_zone: 128,
            }
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Flags {
    carry: bool,
    zero: bool,
    sign: bool,
    overflow: bool,
}

pub struct Machine<'a> {
    code: &'a [u8],
    convention: Convention,
    /// The general registers, then the vector ones.
    registers: [u128; 32],
    flags: Flags,
    stack: HashMap<u64, u8>,
    /// The lowest page of the stack that was touched. Only the one below it may be touched next.
    lowest_page: u64,
}

fn index(register: Register) -> usize {
    if register.is_xmm() { 16 + register.number() } else { register.full_register().number() }
}

fn truncated(value: u128, bytes: usize) -> u128 {
    value & u128::MAX >> (128 - 8 * bytes)
}

fn signed(value: u128, bytes: usize) -> i128 {
    (value << (128 - 8 * bytes)) as i128 >> (128 - 8 * bytes)
}

/// Calls the function at `entry` in `code`, and checks that it keeps the convention. `None` if it reaches `ud2`.
pub fn call(code: &[u8], entry: usize, id: AbiId, arguments: &[u64]) -> Option<u64> {
    let (mut random, convention) = (fastrand::Rng::with_seed(7), Convention::of(id));
    let mut registers = [(); 32].map(|()| random.u128(..));
    registers[..16].iter_mut().for_each(|bits| *bits = truncated(*bits, 8));
    let (start, lowest_page) = (STACK_TOP - PAGE + 16, STACK_TOP / PAGE - 1);
    registers[RSP] = start.into();
    let mut machine =
        Machine { code, convention, registers, flags: Flags::default(), stack: HashMap::new(), lowest_page };
    for (position, &bits) in arguments.iter().enumerate() {
        match position.checked_sub(machine.convention.arguments.len()) {
            None => machine.registers[index(machine.convention.arguments[position])] = bits.into(),
            Some(word) => {
                machine.store(start + machine.convention.shadow_space + 8 * word as u64, 8, bits.into())
            }
        }
    }
    let before = machine.registers;
    machine.push(RETURN_ADDRESS);
    machine.run(CODE + entry as u64)?;
    assert_eq!(machine.sp(), start, "the stack pointer moved");
    for &saved in &machine.convention.callee_saved {
        assert_eq!(machine.registers[index(saved)], before[index(saved)], "{saved:?} changed");
    }
    Some(machine.registers[RAX] as u64)
}

/// The places of `count` integer arguments, and the size of those on the stack.
pub fn places(id: AbiId, count: usize) -> (Vec<Place>, u32) {
    let places = TARGET.abi(id).places(&vec![airloom::catalog::Type::I64; count], &[]);
    (places.arguments().to_vec(), places.argument_bytes)
}

impl Machine<'_> {
    fn sp(&self) -> u64 {
        self.registers[RSP] as u64
    }

    fn touch(&mut self, address: u64) {
        assert!(
            address < STACK_TOP && address / PAGE + 1 >= self.lowest_page,
            "{address:#x} is off the stack, or past its guard page"
        );
        self.lowest_page = self.lowest_page.min(address / PAGE);
    }

    fn load(&mut self, address: u64, bytes: usize) -> u128 {
        (address..address + bytes as u64).rev().fold(0, |bits, at| {
            let byte = self.code.get(at.wrapping_sub(CODE) as usize).copied().unwrap_or_else(|| {
                self.touch(at);
                self.stack.get(&at).copied().unwrap_or(0xa5)
            });
            bits << 8 | u128::from(byte)
        })
    }

    fn store(&mut self, address: u64, bytes: usize, bits: u128) {
        assert!(address + self.convention.red_zone >= self.sp(), "a store below the red zone");
        self.touch(address);
        self.stack.extend((address..).zip(bits.to_le_bytes()).take(bytes));
    }

    fn push(&mut self, bits: u64) {
        self.registers[RSP] -= 8;
        self.store(self.sp(), 8, bits.into());
    }

    fn pop(&mut self) -> u64 {
        self.registers[RSP] += 8;
        self.load(self.sp() - 8, 8) as u64
    }

    fn address(&self, inst: &Instruction) -> u64 {
        let part = |register| {
            if register == Register::None || register == Register::RIP {
                0
            } else {
                self.registers[index(register)] as u64
            }
        };
        let scaled = part(inst.memory_index()).wrapping_mul(inst.memory_index_scale().into());
        inst.memory_displacement64().wrapping_add(part(inst.memory_base())).wrapping_add(scaled)
    }

    fn size(inst: &Instruction, operand: u32) -> usize {
        match inst.op_kind(operand) {
            OpKind::Register => inst.op_register(operand).size(),
            _ => inst.memory_size().size(),
        }
    }

    fn get(&mut self, inst: &Instruction, operand: u32) -> u128 {
        match inst.op_kind(operand) {
            OpKind::Register => {
                truncated(self.registers[index(inst.op_register(operand))], Self::size(inst, operand))
            }
            OpKind::Memory => self.load(self.address(inst), Self::size(inst, operand)),
            OpKind::NearBranch64 => inst.near_branch64().into(),
            _ => {
                truncated(inst.immediate(operand).into(), if operand == 0 { 8 } else { Self::size(inst, 0) })
            }
        }
    }

    fn set(&mut self, inst: &Instruction, operand: u32, bits: u128) {
        let bytes = Self::size(inst, operand);
        if inst.op_kind(operand) == OpKind::Memory {
            return self.store(self.address(inst), bytes, bits);
        }
        let register = &mut self.registers[index(inst.op_register(operand))];
        let kept = if bytes < 4 { *register - truncated(*register, bytes) } else { 0 };
        *register = kept | truncated(bits, bytes);
    }

    fn holds(&self, condition: ConditionCode) -> bool {
        let Flags { carry, zero, sign, overflow } = self.flags;
        let pairs =
            [overflow, carry, zero, carry || zero, sign, false, sign != overflow, zero || sign != overflow];
        let number = condition as usize - ConditionCode::o as usize;
        assert!(number / 2 != 5, "parity is not kept");
        pairs[number / 2] != (number % 2 == 1)
    }

    /// Sets the flags for a result, given what it would be without wrapping, unsigned and signed.
    fn flag(&mut self, bytes: usize, unsigned: u128, exact: i128) -> u128 {
        let result = truncated(unsigned, bytes);
        let (carry, overflow) = (result != unsigned, signed(result, bytes) != exact);
        self.flags = Flags { carry, overflow, zero: result == 0, sign: signed(result, bytes) < 0 };
        result
    }

    fn run(&mut self, mut ip: u64) -> Option<()> {
        for _ in 0..MOST_STEPS {
            if ip == RETURN_ADDRESS {
                return Some(());
            }
            let inst =
                Decoder::with_ip(64, &self.code[(ip - CODE) as usize..], ip, DecoderOptions::NONE).decode();
            ip = inst.next_ip();
            match inst.mnemonic() {
                Mnemonic::Ud2 => return None,
                Mnemonic::Nop => {}
                Mnemonic::Jmp => ip = self.get(&inst, 0) as u64,
                Mnemonic::Call => {
                    assert_eq!(self.sp() % 16, 0, "the stack is not aligned at a call");
                    let target = self.get(&inst, 0) as u64;
                    self.push(std::mem::replace(&mut ip, target));
                }
                Mnemonic::Ret => {
                    ip = self.pop();
                    self.registers[RSP] += if inst.op_count() == 1 { self.get(&inst, 0) } else { 0 };
                }
                _ if inst.is_jcc_short_or_near() => {
                    ip = if self.holds(inst.condition_code()) { inst.near_branch64() } else { ip }
                }
                _ => self.compute(&inst),
            }
        }
        panic!("the code does not end");
    }

    fn compute(&mut self, inst: &Instruction) {
        use Mnemonic::*;
        let (mnemonic, count) = (inst.mnemonic(), inst.op_count());
        let bytes = match mnemonic {
            Cdq => 4,
            Cqo => 8,
            _ => Self::size(inst, 0),
        };
        let mut source =
            |back: u32| if count >= back && mnemonic != Lea { self.get(inst, count - back) } else { 0 };
        let (a, b) = (source(2), source(1));
        let (bits, signs, carry) =
            (8 * bytes as u32, [a, b].map(|value| signed(value, bytes)), self.flags.carry);
        let result = match mnemonic {
            Mov | Movzx | Movaps => b,
            Movsd | Movq => truncated(b, 8),
            Movsx | Movsxd => signed(b, Self::size(inst, 1)) as u128,
            Lea => self.address(inst).into(),
            Push => return self.push(b as u64),
            Pop => self.pop().into(),
            Xchg => {
                self.set(inst, 1, a);
                b
            }
            Add => self.flag(bytes, a + b, signs[0] + signs[1]),
            Sub | Cmp => self.flag(bytes, a.wrapping_sub(b), signs[0] - signs[1]),
            Neg => self.flag(bytes, b.wrapping_neg(), -signs[1]),
            Inc | Dec => {
                let step = if mnemonic == Inc { 1 } else { -1 };
                (self.flag(bytes, b.wrapping_add_signed(step), signs[1] + step), self.flags.carry = carry).0
            }
            And | Test => self.flag(bytes, a & b, signed(a & b, bytes)),
            Or => self.flag(bytes, a | b, signed(a | b, bytes)),
            Xor => self.flag(bytes, a ^ b, signed(a ^ b, bytes)),
            Xorps => a ^ b,
            Not => !b,
            Bswap => b.swap_bytes() >> (128 - bits),
            Bt => return self.flags.carry = a >> (b as u32 % bits) & 1 == 1,
            Shl | Shr | Sar | Rol | Ror => {
                let by = b as u32 % bits;
                let shifted = match mnemonic {
                    Shl => a << by,
                    Shr => a >> by,
                    Sar => (signs[0] >> by) as u128,
                    Rol => a << by | a >> (bits - by),
                    _ => a >> by | a << (bits - by),
                };
                // Nothing that is tested reads the flags of a shift, so any reader should go wrong.
                self.flags = Flags { carry: !carry, zero: !self.flags.zero, ..self.flags };
                shifted
            }
            Imul if count > 1 => self.flag(bytes, (signs[0] * signs[1]) as u128, signs[0] * signs[1]),
            Mul | Imul | Div | Idiv | Cdq | Cqo => return self.wide(mnemonic, bytes, b),
            Bsf | Bsr => {
                self.flags.zero = b == 0;
                if mnemonic == Bsf { b.trailing_zeros() } else { b.checked_ilog2().unwrap_or(0) }.into()
            }
            _ if inst.condition_code() == ConditionCode::None => panic!("`{inst}` is not emulated"),
            _ if count == 1 => self.holds(inst.condition_code()).into(),
            _ => [a, b][usize::from(self.holds(inst.condition_code()))],
        };
        if mnemonic == Movaps && (0..2).any(|operand| inst.op_kind(operand) == OpKind::Memory) {
            assert_eq!(self.address(inst) % 16, 0, "`{inst}` is not aligned");
        }
        if !matches!(mnemonic, Cmp | Test) {
            self.set(inst, 0, result);
        }
    }

    /// The instructions on the pair of `rdx` and `rax`.
    fn wide(&mut self, mnemonic: Mnemonic, bytes: usize, operand: u128) {
        let [low, high] = [RAX, RDX].map(|register| truncated(self.registers[register], bytes));
        let (pair, halves) = (high << (8 * bytes) | low, |whole: u128| [whole, whole >> (8 * bytes)]);
        let [dividend, divisor] = [signed(pair, 2 * bytes), signed(operand, bytes)];
        let results = match mnemonic {
            Mnemonic::Mul => halves(low * operand),
            Mnemonic::Imul => halves((signed(low, bytes) * divisor) as u128),
            Mnemonic::Div => [pair / operand, pair % operand],
            Mnemonic::Idiv => [(dividend / divisor) as u128, (dividend % divisor) as u128],
            _ => halves(signed(low, bytes) as u128),
        };
        [self.registers[RAX], self.registers[RDX]] = results.map(|half| truncated(half, bytes));
    }
}
