// The options of a memory access: Python's keyword arguments, as one value.

#[cutile::module]
pub mod access {
    /// Start from a constant below and chain, with `latency` last: `PAD_ZERO.allow_tma(false).latency::<2>()`.
    #[derive(Clone, Copy)]
    pub struct Access<const LATENCY: i32> {
        pub padding: i32,
        pub tma: bool,
        pub checked: bool,
    }

    /// Python's defaults: bounds are checked, TMA is allowed, and a tile's padding is undetermined.
    pub const PLAIN: Access<0> = Access::<0> { padding: 0i32, tma: true, checked: true };
    /// Short for `PLAIN.padded(false)`.
    pub const UNPADDED: Access<0> = Access::<0> { padding: 0i32, tma: true, checked: false };
    pub const PAD_ZERO: Access<0> = Access::<0> { padding: 1i32, tma: true, checked: true };
    pub const PAD_NEG_ZERO: Access<0> = Access::<0> { padding: 2i32, tma: true, checked: true };
    pub const PAD_NAN: Access<0> = Access::<0> { padding: 3i32, tma: true, checked: true };
    pub const PAD_POS_INF: Access<0> = Access::<0> { padding: 4i32, tma: true, checked: true };
    pub const PAD_NEG_INF: Access<0> = Access::<0> { padding: 5i32, tma: true, checked: true };

    impl<const LATENCY: i32> Access<LATENCY> {
        /// How heavy the traffic is, from 1 to 10; 0 gives no hint.
        pub fn latency<const HINT: i32>(self) -> Access<HINT> {
            let access: Access<HINT> = Access::<HINT> { padding: self.padding, tma: self.tma, checked: self.checked };
            access
        }

        pub fn allow_tma(self, tma: bool) -> Access<LATENCY> {
            let access: Access<LATENCY> = Access::<LATENCY> { padding: self.padding, tma: tma, checked: self.checked };
            access
        }

        /// For a safe gather, which is masked in any case. With `false`, the lanes that are off hold anything.
        pub fn padded(self, padded: bool) -> Access<LATENCY> {
            let access: Access<LATENCY> = Access::<LATENCY> { padding: self.padding, tma: self.tma, checked: padded };
            access
        }

        /// With `false`, the caller promises that the access stays inside the array.
        pub fn check_bounds(self, checked: bool) -> Access<LATENCY> {
            let access: Access<LATENCY> = Access::<LATENCY> { padding: self.padding, tma: self.tma, checked: checked };
            access
        }
    }
}
