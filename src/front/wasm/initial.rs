//! Constant expressions: the first value of a global, an item of an element list, or where a segment goes.

use smallvec::SmallVec;
use wasmparser::{ConstExpr, Operator};

use crate::air::{BodyBuilder, Element, FunctionId, GlobalId};
use crate::catalog::{Constant, Intrinsic, Type};
use crate::diag::{Code, Diagnostic};

/// A validated expression, as stack code. Most are one step.
pub(super) struct Initial(SmallVec<[Step; 1]>);

#[derive(Clone, Copy)]
enum Step {
    Number(Constant),
    Other(Element),
    Apply(Intrinsic),
}

impl Step {
    fn of(operator: Operator) -> Result<Step, Diagnostic> {
        Ok(match operator {
            Operator::I32Const { value } => Step::Number(value.into()),
            Operator::I64Const { value } => Step::Number(value.into()),
            Operator::F32Const { value } => Step::Number(f32::from(value).into()),
            Operator::F64Const { value } => Step::Number(f64::from(value).into()),
            Operator::V128Const { value } => Step::Number(Constant::wide(Type::V128, value.into())),
            Operator::RefNull { .. } => Step::Other(Element::Null),
            Operator::RefFunc { function_index } => {
                Step::Other(Element::Function(FunctionId(function_index)))
            }
            Operator::GlobalGet { global_index } => Step::Other(Element::Global(GlobalId(global_index))),
            Operator::I32Add => Step::Apply(Intrinsic::I32_ADD),
            Operator::I32Sub => Step::Apply(Intrinsic::I32_SUB),
            Operator::I32Mul => Step::Apply(Intrinsic::I32_MUL),
            Operator::I64Add => Step::Apply(Intrinsic::I64_ADD),
            Operator::I64Sub => Step::Apply(Intrinsic::I64_SUB),
            Operator::I64Mul => Step::Apply(Intrinsic::I64_MUL),
            other => return Err(Diagnostic::new(Code::Internal, format!("{other:?} passed as a constant"))),
        })
    }
}

impl Initial {
    pub fn read(expression: &ConstExpr) -> Result<Initial, Diagnostic> {
        let (mut operators, mut steps) = (expression.get_operators_reader(), SmallVec::new());
        while !operators.is_end_then_eof() {
            steps.push(Step::of(operators.read()?)?);
        }
        Ok(Initial(steps))
    }

    /// Its value, if that is written out.
    pub fn constant(&self, ty: Type) -> Option<Constant> {
        match self.0[..] {
            [Step::Number(constant)] => Some(constant),
            [Step::Other(Element::Null)] => Some(Constant::zero(ty)),
            _ => None,
        }
    }

    pub fn element(&self) -> Result<Element, Diagnostic> {
        match self.0[..] {
            [Step::Other(element)] => Ok(element),
            _ => Err(Diagnostic::new(Code::Internal, "a number passed as an element")),
        }
    }

    /// Emits code that leaves its value, of type `ty`.
    pub fn push<'a, 'b>(&self, ty: Type, code: &'a mut BodyBuilder<'b>) -> &'a mut BodyBuilder<'b> {
        self.0.iter().fold(code, |code, &step| match step {
            Step::Number(constant) => code.push(constant),
            Step::Other(Element::Null) => code.push(Constant::zero(ty)),
            Step::Other(Element::Function(function)) => code.func_ref(function),
            Step::Other(Element::Global(global)) => code.global_get(global),
            Step::Apply(intrinsic) => code.intrinsic(intrinsic),
        })
    }
}
