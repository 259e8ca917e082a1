// Reductions that name their result's shape, with or without the reduced axis, so that they need no `let`.
// cutile takes the axis only as a literal, hence a branch for each.

#[cutile::module]
pub mod reductions {
    use crate::conversions::*;
    use cutile::core::*;

    /// `ct.sum`
    #[cuda_tile::variadic_op(N = 6, M = 6)]
    pub fn sum_along<E: ElementType, const S: [i32; N], const R: [i32; M]>(
        x: Tile<E, S>,
        axis: i32,
        shape: Shape<R>,
    ) -> Tile<E, R> {
        if axis == 0 {
            reshape(reduce_sum(x, 0i32), shape)
        } else if axis == 1 {
            reshape(reduce_sum(x, 1i32), shape)
        } else if axis == 2 {
            reshape(reduce_sum(x, 2i32), shape)
        } else if axis == 3 {
            reshape(reduce_sum(x, 3i32), shape)
        } else if axis == 4 {
            reshape(reduce_sum(x, 4i32), shape)
        } else {
            reshape(reduce_sum(x, 5i32), shape)
        }
    }

    /// `ct.max`
    #[cuda_tile::variadic_op(N = 6, M = 6)]
    pub fn max_along<E: ElementType, const S: [i32; N], const R: [i32; M]>(
        x: Tile<E, S>,
        axis: i32,
        shape: Shape<R>,
    ) -> Tile<E, R> {
        if axis == 0 {
            reshape(reduce_max(x, 0i32), shape)
        } else if axis == 1 {
            reshape(reduce_max(x, 1i32), shape)
        } else if axis == 2 {
            reshape(reduce_max(x, 2i32), shape)
        } else if axis == 3 {
            reshape(reduce_max(x, 3i32), shape)
        } else if axis == 4 {
            reshape(reduce_max(x, 4i32), shape)
        } else {
            reshape(reduce_max(x, 5i32), shape)
        }
    }

    /// `ct.min`
    #[cuda_tile::variadic_op(N = 6, M = 6)]
    pub fn min_along<E: ElementType, const S: [i32; N], const R: [i32; M]>(
        x: Tile<E, S>,
        axis: i32,
        shape: Shape<R>,
    ) -> Tile<E, R> {
        if axis == 0 {
            reshape(reduce_min(x, 0i32), shape)
        } else if axis == 1 {
            reshape(reduce_min(x, 1i32), shape)
        } else if axis == 2 {
            reshape(reduce_min(x, 2i32), shape)
        } else if axis == 3 {
            reshape(reduce_min(x, 3i32), shape)
        } else if axis == 4 {
            reshape(reduce_min(x, 4i32), shape)
        } else {
            reshape(reduce_min(x, 5i32), shape)
        }
    }

    /// `ct.prod`
    #[cuda_tile::variadic_op(N = 6, M = 6)]
    pub fn product_along<E: ElementType, const S: [i32; N], const R: [i32; M]>(
        x: Tile<E, S>,
        axis: i32,
        shape: Shape<R>,
    ) -> Tile<E, R> {
        if axis == 0 {
            reshape(reduce_prod(x, 0i32), shape)
        } else if axis == 1 {
            reshape(reduce_prod(x, 1i32), shape)
        } else if axis == 2 {
            reshape(reduce_prod(x, 2i32), shape)
        } else if axis == 3 {
            reshape(reduce_prod(x, 3i32), shape)
        } else if axis == 4 {
            reshape(reduce_prod(x, 4i32), shape)
        } else {
            reshape(reduce_prod(x, 5i32), shape)
        }
    }

    /// `ct.sum` of a tile of rank 1, as a scalar.
    pub fn sum_all<E: ElementType, const L: i32>(x: Tile<E, { [L] }>) -> E {
        let result: Tile<E, { [] }> = reduce_sum(x, 0i32);
        to_scalar(result)
    }

    /// `ct.max` of a tile of rank 1, as a scalar.
    pub fn max_all<E: ElementType, const L: i32>(x: Tile<E, { [L] }>) -> E {
        let result: Tile<E, { [] }> = reduce_max(x, 0i32);
        to_scalar(result)
    }

    /// `ct.min` of a tile of rank 1, as a scalar.
    pub fn min_all<E: ElementType, const L: i32>(x: Tile<E, { [L] }>) -> E {
        let result: Tile<E, { [] }> = reduce_min(x, 0i32);
        to_scalar(result)
    }
}
