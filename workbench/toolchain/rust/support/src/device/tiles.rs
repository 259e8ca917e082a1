// Loads and stores of whole tiles.
//
// # Safety
// As in Python: some part of the tile must lie inside the array (all of it with `check_bounds(false)`),
// and no other block may write the same elements during the launch.

#[cutile::module]
pub mod tiles {
    use crate::access::*;
    use cutile::core::*;

    /// The tile of a load that also gave a token. Unlike `.0`, this tells the tile compiler its type.
    #[cuda_tile::variadic_op(N = 6)]
    pub fn tile_of<E: ElementType, const S: [i32; N]>(loaded: (Tile<E, S>, Token)) -> Tile<E, S> {
        loaded.0
    }

    /// `ct.load`, from an array that the kernel does not write.
    #[cuda_tile::variadic_op(N = 6)]
    pub unsafe fn load<E: ElementType, const A: [i32; N], const S: [i32; N], const L: i32>(
        array: &Tensor<E, A>,
        index: [i32; N],
        shape: Shape<S>,
        how: Access<L>,
    ) -> Tile<E, S> {
        let token: Token = get_tensor_token(array);
        let loaded: (Tile<E, S>, Token) = load_after(array, index, shape, how, token);
        loaded.0
    }

    /// `ct.load`, once `after` is done. Also gives the token of this load.
    #[cuda_tile::variadic_op(N = 6)]
    pub unsafe fn load_after<E: ElementType, const A: [i32; N], const S: [i32; N], const L: i32>(
        array: &Tensor<E, A>,
        index: [i32; N],
        shape: Shape<S>,
        how: Access<L>,
        after: Token,
    ) -> (Tile<E, S>, Token) {
        let view: Partition<E, S> = padded_view(array, shape, how.padding);
        read_view(&view, index, shape, how, after)
    }

    /// `ct.store`, once `after` is done.
    #[cuda_tile::variadic_op(N = 6)]
    pub unsafe fn store_after<E: ElementType, const A: [i32; N], const S: [i32; N], const L: i32>(
        array: &Tensor<E, A>,
        index: [i32; N],
        tile: Tile<E, S>,
        how: Access<L>,
        after: Token,
    ) -> Token {
        let shape: Shape<S> = Shape::<S> { dims: &[] };
        let view: Partition<E, S> = make_partition_view(array, shape, padding::None, dim_map::Identity, after);
        write_view(&view, index, tile, how, after)
    }

    /// `ct.store`, where it has no earlier access to wait for.
    #[cuda_tile::variadic_op(N = 6)]
    pub unsafe fn store<E: ElementType, const A: [i32; N], const S: [i32; N], const L: i32>(
        array: &Tensor<E, A>,
        index: [i32; N],
        tile: Tile<E, S>,
        how: Access<L>,
    ) -> Token {
        let token: Token = get_tensor_token(array);
        store_after(array, index, tile, how, token)
    }

    /// `ct.load` with an `order`, from an array that the kernel does not write.
    #[cuda_tile::variadic_op(N = 6)]
    pub unsafe fn load_permuted<
        E: ElementType,
        const A: [i32; N],
        const S: [i32; N],
        const O: [i32; N],
        const L: i32,
    >(
        array: &Tensor<E, A>,
        index: [i32; N],
        shape: Shape<S>,
        order: Array<O>,
        how: Access<L>,
    ) -> Tile<E, S> {
        let token: Token = get_tensor_token(array);
        let loaded: (Tile<E, S>, Token) = load_permuted_after(array, index, shape, order, how, token);
        loaded.0
    }

    /// `ct.load` with an `order`, once `after` is done. Also gives the token of this load.
    #[cuda_tile::variadic_op(N = 6)]
    pub unsafe fn load_permuted_after<
        E: ElementType,
        const A: [i32; N],
        const S: [i32; N],
        const O: [i32; N],
        const L: i32,
    >(
        array: &Tensor<E, A>,
        index: [i32; N],
        shape: Shape<S>,
        order: Array<O>,
        how: Access<L>,
        after: Token,
    ) -> (Tile<E, S>, Token) {
        let view: Partition<E, S> = permuted_view(array, shape, order, how.padding);
        read_view(&view, index, shape, how, after)
    }

    /// `ct.store` with an `order`, once `after` is done.
    #[cuda_tile::variadic_op(N = 6)]
    pub unsafe fn store_permuted_after<
        E: ElementType,
        const A: [i32; N],
        const S: [i32; N],
        const O: [i32; N],
        const L: i32,
    >(
        array: &Tensor<E, A>,
        index: [i32; N],
        tile: Tile<E, S>,
        order: Array<O>,
        how: Access<L>,
        after: Token,
    ) -> Token {
        let shape: Shape<S> = Shape::<S> { dims: &[] };
        let view: Partition<E, S> = make_partition_view(array, shape, padding::None, order, after);
        write_view(&view, index, tile, how, after)
    }

    /// `ct.store` with an `order`, where it has no earlier access to wait for.
    #[cuda_tile::variadic_op(N = 6)]
    pub unsafe fn store_permuted<
        E: ElementType,
        const A: [i32; N],
        const S: [i32; N],
        const O: [i32; N],
        const L: i32,
    >(
        array: &Tensor<E, A>,
        index: [i32; N],
        tile: Tile<E, S>,
        order: Array<O>,
        how: Access<L>,
    ) -> Token {
        let token: Token = get_tensor_token(array);
        store_permuted_after(array, index, tile, order, how, token)
    }

    #[cuda_tile::variadic_op(N = 6)]
    unsafe fn padded_view<'a, E: ElementType, const A: [i32; N], const S: [i32; N]>(
        array: &Tensor<E, A>,
        shape: Shape<S>,
        padding: i32,
    ) -> Partition<'a, E, S> {
        let token: Token = get_tensor_token(array);
        if padding == 0 {
            let view: Partition<E, S> = make_partition_view(array, shape, padding::None, dim_map::Identity, token);
            view
        } else if padding == 1 {
            let view: Partition<E, S> = make_partition_view(array, shape, padding::Zero, dim_map::Identity, token);
            view
        } else if padding == 2 {
            let view: Partition<E, S> = make_partition_view(array, shape, padding::NegZero, dim_map::Identity, token);
            view
        } else if padding == 3 {
            let view: Partition<E, S> = make_partition_view(array, shape, padding::Nan, dim_map::Identity, token);
            view
        } else if padding == 4 {
            let view: Partition<E, S> = make_partition_view(array, shape, padding::PosInf, dim_map::Identity, token);
            view
        } else {
            let view: Partition<E, S> = make_partition_view(array, shape, padding::NegInf, dim_map::Identity, token);
            view
        }
    }

    #[cuda_tile::variadic_op(N = 6)]
    unsafe fn permuted_view<'a, E: ElementType, const A: [i32; N], const S: [i32; N], const O: [i32; N]>(
        array: &Tensor<E, A>,
        shape: Shape<S>,
        order: Array<O>,
        padding: i32,
    ) -> Partition<'a, E, S> {
        let token: Token = get_tensor_token(array);
        if padding == 0 {
            let view: Partition<E, S> = make_partition_view(array, shape, padding::None, order, token);
            view
        } else if padding == 1 {
            let view: Partition<E, S> = make_partition_view(array, shape, padding::Zero, order, token);
            view
        } else if padding == 2 {
            let view: Partition<E, S> = make_partition_view(array, shape, padding::NegZero, order, token);
            view
        } else if padding == 3 {
            let view: Partition<E, S> = make_partition_view(array, shape, padding::Nan, order, token);
            view
        } else if padding == 4 {
            let view: Partition<E, S> = make_partition_view(array, shape, padding::PosInf, order, token);
            view
        } else {
            let view: Partition<E, S> = make_partition_view(array, shape, padding::NegInf, order, token);
            view
        }
    }

    #[cuda_tile::variadic_op(N = 6)]
    unsafe fn read_view<E: ElementType, const S: [i32; N], const L: i32>(
        view: &Partition<E, S>,
        index: [i32; N],
        shape: Shape<S>,
        how: Access<L>,
        after: Token,
    ) -> (Tile<E, S>, Token) {
        let inside: [bool; N] = [how.checked == false; N];
        if how.tma && L == 0 {
            let loaded: (Tile<E, S>, Token) = load_view_raw(
                view,
                index,
                Some(after),
                ordering::Weak,
                scope::TileBlock,
                tma::Enabled,
                None,
                inside,
                shape,
            );
            loaded
        } else if how.tma {
            let loaded: (Tile<E, S>, Token) = load_view_raw(
                view,
                index,
                Some(after),
                ordering::Weak,
                scope::TileBlock,
                tma::Enabled,
                Some(L),
                inside,
                shape,
            );
            loaded
        } else if L == 0 {
            let loaded: (Tile<E, S>, Token) = load_view_raw(
                view,
                index,
                Some(after),
                ordering::Weak,
                scope::TileBlock,
                tma::Disabled,
                None,
                inside,
                shape,
            );
            loaded
        } else {
            let loaded: (Tile<E, S>, Token) = load_view_raw(
                view,
                index,
                Some(after),
                ordering::Weak,
                scope::TileBlock,
                tma::Disabled,
                Some(L),
                inside,
                shape,
            );
            loaded
        }
    }

    #[cuda_tile::variadic_op(N = 6)]
    unsafe fn write_view<E: ElementType, View, const S: [i32; N], const L: i32>(
        view: &View,
        index: [i32; N],
        tile: Tile<E, S>,
        how: Access<L>,
        after: Token,
    ) -> Token {
        let inside: [bool; N] = [how.checked == false; N];
        if how.tma && L == 0 {
            store_view_raw(view, tile, index, Some(after), ordering::Weak, scope::TileBlock, tma::Enabled, None, inside)
        } else if how.tma {
            store_view_raw(
                view,
                tile,
                index,
                Some(after),
                ordering::Weak,
                scope::TileBlock,
                tma::Enabled,
                Some(L),
                inside,
            )
        } else if L == 0 {
            store_view_raw(
                view,
                tile,
                index,
                Some(after),
                ordering::Weak,
                scope::TileBlock,
                tma::Disabled,
                None,
                inside,
            )
        } else {
            store_view_raw(
                view,
                tile,
                index,
                Some(after),
                ordering::Weak,
                scope::TileBlock,
                tma::Disabled,
                Some(L),
                inside,
            )
        }
    }
}
