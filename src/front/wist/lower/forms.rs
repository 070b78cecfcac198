//! Operations and conversions, as AIR: the stack code of the table's forms, and the checks around it.

use super::Lowering;
use crate::air::LocalId;
use crate::catalog::{Intrinsic, TrapKind, Type};
use crate::dialect::LanguageModule;
use crate::front::wist::check::After;
use crate::front::wist::rows::{
    CANCELLING, DIFFERENCE, FITS_F32, FITS_F64, Form, IS_FINITE, IS_WHOLE, NUMBERS, Step, conversion_to, rank,
};

const ONLY_NUMBERS: &str = "only numbers are converted";

impl Lowering<'_> {
    #[inline]
    pub(super) fn after(&mut self, after: After) {
        match after {
            After::Keep => {}
            After::Drop => _ = self.code.drop(),
            After::Convert(from, to) => self.convert(from, to),
            After::ConvertExactly(from, to) => self.convert_exactly(from, to),
            After::Candidate(from, to) => self.keep_candidate(from, to),
            After::Widen(from) => {
                self.convert(from, Type::I64);
                self.convert(Type::I64, Type::Dec);
            }
            After::Narrow(from, to) => self.narrow(from, to),
        }
    }

    pub(super) fn convert(&mut self, from: Type, to: Type) {
        self.form(conversion_to(to).expect(ONLY_NUMBERS).form_of(from));
    }

    fn convert_exactly(&mut self, from: Type, to: Type) {
        self.code.dup();
        self.convert(from, Type::I64);
        self.form(if to == Type::F32 { &FITS_F32 } else { &FITS_F64 });
        self.require(TrapKind::InexactInteger);
        self.convert(from, to);
    }

    fn keep_candidate(&mut self, from: Type, to: Type) {
        let local = self.code.local("", from);
        self.code.dup().local_set(local);
        self.candidates.push((local, from));
        self.convert(from, to);
    }

    /// Traps if the float in hand is the integer in `local`, rounded.
    pub(super) fn check_chosen(&mut self, local: LocalId, integer: Type, float: Type) {
        let other = self.code.label("");
        self.code.dup();
        self.convert(float, Type::F64);
        self.code.local_get(local);
        self.convert(integer, float);
        self.convert(float, Type::F64);
        self.code.intrinsic(Intrinsic::F64_NE).jmp_if(other).local_get(local);
        self.convert_exactly(integer, float);
        self.code.drop().place(other);
    }

    pub(super) fn cancel(&mut self, form: &Form, is_literal_first: bool) {
        const SINGLE: &[Step] = &[Step::Param(0)];
        let (taken, operands) = match is_literal_first {
            true => ([0, 1], [CANCELLING.steps, SINGLE]),
            false => ([1, 0], [SINGLE, CANCELLING.steps]),
        };
        self.take(&CANCELLING, taken);
        for steps in operands {
            self.steps(&CANCELLING, steps);
        }
        self.operation(form);
    }

    fn narrow(&mut self, from: Type, to: Type) {
        if from == Type::Dec {
            self.code.intrinsic(Intrinsic::I64_EXACT_DEC);
            return self.convert(Type::I64, to);
        }
        self.convert(from, Type::F64);
        if !to.is_float() {
            let whole = self.code.label("");
            self.code.dup();
            self.form(&IS_WHOLE);
            self.code.jmp_if(whole).intrinsic(Intrinsic::F64_NOTE_FRACTION);
            self.code.trap(TrapKind::InvalidConversion).place(whole);
        }
        self.operation(&NUMBERS[rank(to).expect(ONLY_NUMBERS)].from_f64);
    }

    pub(super) fn compare_mixed(&mut self, form: &Form, is_float_first: bool) {
        self.take(&DIFFERENCE, if is_float_first { [0, 1] } else { [1, 0] });
        // The integer's side of the comparison becomes the difference, and the float's side zero.
        if is_float_first {
            self.code.push(0.0);
        }
        self.steps(&DIFFERENCE, DIFFERENCE.steps);
        if !is_float_first {
            self.code.push(0.0);
        }
        self.form(form);
    }

    /// Traps unless the bool in hand is true.
    pub(super) fn require(&mut self, trap: TrapKind) {
        let fine = self.code.label("");
        self.code.jmp_if(fine).trap(trap).place(fine);
    }

    /// Applies a form, and checks its result if the dialect asks for finite numbers.
    pub(super) fn operation(&mut self, form: &Form) {
        self.form(form);
        self.check_finite(form.result);
    }

    pub(super) fn check_finite(&mut self, ty: Type) {
        if ty.is_float() && self.shared.environment.language.has(LanguageModule::FiniteNumbers) {
            self.code.dup();
            self.form(IS_FINITE.form_of(ty));
            self.require(TrapKind::NonFinite);
        }
    }

    fn form(&mut self, form: &Form) {
        if !form.in_place {
            self.take(form, (0..form.params.len()).rev());
        }
        if let Some(guard) = &form.guard {
            self.steps(form, guard.test);
            self.require(guard.trap);
        }
        self.steps(form, form.steps);
    }

    /// Moves the values on top of the stack to the locals of these parameters, the topmost first.
    fn take(&mut self, form: &Form, params: impl IntoIterator<Item = usize>) {
        for index in params {
            let local = self.scratch(index, form.params[index]);
            self.code.local_set(local);
        }
    }

    fn steps(&mut self, form: &Form, steps: &[Step]) {
        for step in steps {
            match *step {
                Step::Param(index) => {
                    let local = self.scratch(index, form.params[index]);
                    self.code.local_get(local)
                }
                Step::Push(value) => self.code.push(value),
                Step::Apply(intrinsic) => self.code.intrinsic(intrinsic),
            };
        }
    }

    pub(super) fn scratch(&mut self, index: usize, ty: Type) -> LocalId {
        if let Some(&(_, local)) = self.scratch.iter().find(|(key, _)| *key == (index, ty)) {
            return local;
        }
        let local = self.code.local("", ty);
        self.scratch.push(((index, ty), local));
        local
    }
}
