//! Holds tilert-sys to the C header's baselines, which bindings_test.sh rewrites as baseline.rs.

use std::ptr::addr_of;

use tilert::sys::*;

macro_rules! AT {
    ($name:ident, $field:ident, $offset:literal, $size:literal) => {
        let value: $name = unsafe { std::mem::zeroed() };
        let offset = addr_of!(value.$field) as usize - addr_of!(value) as usize;
        assert_eq!((offset, std::mem::size_of_val(&value.$field)), ($offset, $size), stringify!($name.$field));
    };
}

macro_rules! IS {
    ($constant:ident, $value:literal) => {
        assert_eq!($constant, $value, stringify!($constant));
    };
}

fn main() {
    include!("baseline.rs")
}
