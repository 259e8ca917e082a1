// An array's strides, its number of tiles, and its slices.

#[cutile::module]
pub mod views {
    use crate::conversions::*;
    use cutile::core::*;

    /// `array.strides[axis]`, as the launch bound it; a unit stride is a constant.
    #[cuda_tile::variadic_op(N = 6)]
    pub fn stride<E: ElementType, const A: [i32; N]>(array: &Tensor<E, A>, axis: i32) -> i32 {
        stride_in(bound_strides(array), axis)
    }

    /// `ct.num_tiles`
    #[cuda_tile::variadic_op(N = 6)]
    pub fn count_tiles<E: ElementType, const A: [i32; N], const S: [i32; N]>(
        array: &Tensor<E, A>,
        axis: i32,
        shape: Shape<S>,
    ) -> i32 {
        let token: Token = array.token();
        let view: Partition<E, S> = make_partition_view(array, shape, padding::None, dim_map::Identity, token);
        let counts: [i32; N] = get_index_space_shape(&view);
        counts[axis]
    }

    /// Whether the type has a fixed extent, as that of an output has. Outputs have at most three axes.
    #[cuda_tile::variadic_op(N = 6)]
    fn names_a_piece<E: ElementType, const A: [i32; N]>(array: &Tensor<E, A>) -> bool {
        let shape: Shape<A> = get_tensor_shape_meta(array);
        let rank: i32 = shape.rank();
        if rank == 0 {
            false
        } else {
            A[0] != -1 || A[rank / 2] != -1 || A[rank - 1] != -1
        }
    }

    /// The part of `array` that starts at `start` along `axis` and has these extents.
    ///
    /// # Safety
    /// That part must lie inside `array`.
    #[cuda_tile::variadic_op(N = 6)]
    pub unsafe fn slice<E: ElementType, const A: [i32; N]>(
        array: &Tensor<E, A>,
        axis: i32,
        start: i64,
        extents: [i32; N],
    ) -> Tensor<E, A> {
        let offset: Tile<i64, { [] }> = to_tile(start) * to_tile(stride(array, axis)).extend::<i64>();
        let base: PointerTile<*mut E, { [] }> = get_tensor_base(array);
        let base: PointerTile<*mut E, { [] }> = addptr_tile(base, offset);
        view_like(array, base, extents, bound_strides(array))
    }

    /// A slice of a slice, `offset` elements into `array`. The tile compiler cannot read a slice's own strides.
    ///
    /// # Safety
    /// That part must lie inside `array`.
    #[cuda_tile::variadic_op(N = 6)]
    pub unsafe fn slice_from<E: ElementType, const A: [i32; N]>(
        array: &Tensor<E, A>,
        offset: i64,
        extents: [i32; N],
    ) -> Tensor<E, A> {
        let elements: Tile<i64, { [] }> = to_tile(offset);
        let base: PointerTile<*mut E, { [] }> = get_tensor_base(array);
        let base: PointerTile<*mut E, { [] }> = addptr_tile(base, elements);
        view_like(array, base, extents, bound_strides(array))
    }

    #[cuda_tile::variadic_op(N = 6)]
    unsafe fn view_like<E: ElementType, const A: [i32; N], const C: [i32; N]>(
        array: &Tensor<E, A>,
        base: PointerTile<*mut E, { [] }>,
        extents: [i32; N],
        strides: Array<C>,
    ) -> Tensor<E, A> {
        let shape: Shape<A> = Shape::<A> { dims: &extents };
        let token: Token = array.token();
        let view: Tensor<E, A> = make_tensor_view(base, shape, strides, token);
        view
    }

    #[cuda_tile::variadic_op(N = 6)]
    #[cuda_tile::compiler_op(name = "return_type_meta_field", type_meta_field = "strides")]
    fn bound_strides<'a, E: ElementType, const A: [i32; N]>(array: &Tensor<E, A>) -> Array<'a, A> {
        unreachable!()
    }

    /// `C` is 1 for a unit stride and -1 for the others, whose values alone are listed in `dims`.
    #[cuda_tile::variadic_op(N = 6)]
    fn stride_in<const C: [i32; N]>(strides: Array<C>, axis: i32) -> i32 {
        if C[axis] == 1 {
            1i32
        } else {
            strides.dims[listed_before(strides, axis)]
        }
    }

    #[cuda_tile::variadic_op(N = 6)]
    fn listed_before<const C: [i32; N]>(strides: Array<C>, axis: i32) -> i32 {
        if axis == 0 {
            0i32
        } else if C[axis - 1] == 1 {
            listed_before(strides, axis - 1)
        } else {
            listed_before(strides, axis - 1) + 1
        }
    }

    // The tile compiler does not give `N` as a value.
    #[cuda_tile::unchecked]
    impl<const S: [i32; 0]> Shape<S> {
        fn rank(self) -> i32 {
            0i32
        }
    }

    #[cuda_tile::unchecked]
    impl<const S: [i32; 1]> Shape<S> {
        fn rank(self) -> i32 {
            1i32
        }
    }

    #[cuda_tile::unchecked]
    impl<const S: [i32; 2]> Shape<S> {
        fn rank(self) -> i32 {
            2i32
        }
    }

    #[cuda_tile::unchecked]
    impl<const S: [i32; 3]> Shape<S> {
        fn rank(self) -> i32 {
            3i32
        }
    }

    #[cuda_tile::unchecked]
    impl<const S: [i32; 4]> Shape<S> {
        fn rank(self) -> i32 {
            4i32
        }
    }

    #[cuda_tile::unchecked]
    impl<const S: [i32; 5]> Shape<S> {
        fn rank(self) -> i32 {
            5i32
        }
    }

    #[cuda_tile::unchecked]
    impl<const S: [i32; 6]> Shape<S> {
        fn rank(self) -> i32 {
            6i32
        }
    }
}
