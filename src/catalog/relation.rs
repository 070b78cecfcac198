//! What a comparison of integers tests, as the build reads it from the row's `eval`.

/// Some of the three ways in which one number can stand to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Orders(u8);

impl Orders {
    pub const NONE: Orders = Orders(0);
    pub const LESS: Orders = Orders(1);
    pub const EQUAL: Orders = Orders(2);
    pub const GREATER: Orders = Orders(4);
    pub const UNEQUAL: Orders = Orders::LESS.with(Orders::GREATER);
    pub const ALL: Orders = Orders::UNEQUAL.with(Orders::EQUAL);

    pub const fn with(self, other: Orders) -> Orders {
        Orders(self.0 | other.0)
    }

    pub fn without(self, other: Orders) -> Orders {
        Orders(self.0 & !other.0)
    }

    pub fn includes(self, other: Orders) -> bool {
        other.without(self) == Orders::NONE
    }

    /// These if the condition holds, and otherwise none.
    pub fn only_if(self, condition: bool) -> Orders {
        if condition { self } else { Orders::NONE }
    }
}

/// A comparison is true where its first operand stands to its second in one of the `orders`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Relation {
    pub orders: Orders,
    pub is_signed: bool,
}

impl Relation {
    /// What holds when the comparison gives `outcome`.
    pub fn when(self, outcome: bool) -> Relation {
        if outcome { self } else { Relation { orders: Orders::ALL.without(self.orders), ..self } }
    }

    /// The same with the operands exchanged.
    pub fn mirrored(self) -> Relation {
        let orders = if self.is_equality() { self.orders } else { Orders(self.orders.0 ^ Orders::UNEQUAL.0) };
        Relation { orders, ..self }
    }

    /// Whether it is `==` or `!=`, for which the sign makes no difference.
    pub fn is_equality(self) -> bool {
        self.orders == Orders::EQUAL || self.orders == Orders::UNEQUAL
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::catalog::{Constant, Intrinsic, Type};

    #[test]
    fn each_relation_agrees_with_its_eval() {
        let related = Vec::from_iter(Intrinsic::built_in().filter_map(|it| Some((it, it.info().relation?))));
        assert!(related.iter().any(|it| it.0 == Intrinsic::I32_EQZ) && related.len() > 20);
        for (row, relation) in related {
            let (ty, count) = (row.info().params[0].or(Type::Bool), row.info().params.len());
            let constant = |value: i64| Constant::new(ty, value as u64 & u64::MAX >> (64 - 8 * ty.bytes()));
            for (a, b) in
                [(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1)].into_iter().filter(|it| count == 2 || it.1 == 0)
            {
                let order = if relation.is_signed { a.cmp(&b) } else { (a as u64).cmp(&(b as u64)) };
                let order = [Orders::LESS, Orders::EQUAL, Orders::GREATER][(order as i32 + 1) as usize];
                let found = row.evaluate(&[constant(a), constant(b)][..count]);
                assert_eq!(found, Some(Ok(relation.orders.includes(order).into())), "{row:?} of {a} and {b}");
            }
        }
    }
}
