//! What the operators in a row's `eval` become, so that they do the same in debug and release builds.

pub trait Number: Copy {
    fn add(self, other: Self) -> Self;
    fn sub(self, other: Self) -> Self;
    fn mul(self, other: Self) -> Self;
    fn neg(self) -> Self;
    fn abs(self) -> Self;
}

pub trait Integer: Number {
    fn count(self) -> u32;
    fn shl(self, count: u32) -> Self;
    fn shr(self, count: u32) -> Self;
    fn pow(self, exponent: u32) -> Self;
}

macro_rules! numbers {
    (integers: $($int:ty)*; floats: $($float:ty)*) => {
        $(impl Number for $int {
            #[inline(always)] fn add(self, other: Self) -> Self { self.wrapping_add(other) }
            #[inline(always)] fn sub(self, other: Self) -> Self { self.wrapping_sub(other) }
            #[inline(always)] fn mul(self, other: Self) -> Self { self.wrapping_mul(other) }
            #[inline(always)] fn neg(self) -> Self { self.wrapping_neg() }
            #[inline(always)] fn abs(self) -> Self { self.abs_diff(0) as Self }
        }
        impl Integer for $int {
            #[inline(always)] fn count(self) -> u32 { self as u32 }
            #[inline(always)] fn shl(self, count: u32) -> Self { self.wrapping_shl(count) }
            #[inline(always)] fn shr(self, count: u32) -> Self { self.wrapping_shr(count) }
            #[inline(always)] fn pow(self, exponent: u32) -> Self { self.wrapping_pow(exponent) }
        })*
        $(impl Number for $float {
            #[inline(always)] fn add(self, other: Self) -> Self { self + other }
            #[inline(always)] fn sub(self, other: Self) -> Self { self - other }
            #[inline(always)] fn mul(self, other: Self) -> Self { self * other }
            #[inline(always)] fn neg(self) -> Self { -self }
            #[inline(always)] fn abs(self) -> Self { <$float>::abs(self) }
        })*
    };
}
numbers!(integers: i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize; floats: f32 f64);

macro_rules! functions {
    ($($name:ident<$($param:ident: $bound:ident),*>($($arg:ident: $ty:ty),*) = $body:expr;)*) => {$(
        #[inline(always)]
        pub fn $name<$($param: $bound),*>($($arg: $ty),*) -> T {
            $body
        }
    )*};
}
functions! {
    add<T: Number>(a: T, b: T) = a.add(b);
    sub<T: Number>(a: T, b: T) = a.sub(b);
    mul<T: Number>(a: T, b: T) = a.mul(b);
    neg<T: Number>(a: T) = a.neg();
    abs<T: Number>(a: T) = a.abs();
    pow<T: Integer>(a: T, b: u32) = a.pow(b);
    shl<T: Integer, C: Integer>(a: T, b: C) = a.shl(b.count());
    shr<T: Integer, C: Integer>(a: T, b: C) = a.shr(b.count());
}
