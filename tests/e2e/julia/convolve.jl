# convolve.jl SHAPE FILTER [deterministic]: one of convs's shapes, by ccall, as AMDGPU.jl calls MIOpen.
# Julia loads the library with RTLD_DEEPBIND, and looks each function up in that library alone.
const lib = "libMIOpen.so.1"
const Object = Ptr{Cvoid}
const FLOAT, CONVOLUTION, ATTRIBUTE_DETERMINISTIC = 1, 0, 1

struct Choice
    algorithm::Cint
    time::Cfloat
    memory::Csize_t
end

check(status) = status == 0 || error("MIOpen returned $status")

function tensor(n, c, h, w)
    descriptor = Ref{Object}()
    check(@ccall lib.miopenCreateTensorDescriptor(descriptor::Ref{Object})::Cint)
    check(@ccall lib.miopenSet4dTensorDescriptor(descriptor[]::Object, FLOAT::Cint,
        n::Cint, c::Cint, h::Cint, w::Cint)::Cint)
    descriptor[]
end

function convolution(padding, deterministic)
    descriptor = Ref{Object}()
    check(@ccall lib.miopenCreateConvolutionDescriptor(descriptor::Ref{Object})::Cint)
    check(@ccall lib.miopenInitConvolutionDescriptor(descriptor[]::Object, CONVOLUTION::Cint,
        padding::Cint, padding::Cint, 1::Cint, 1::Cint, 1::Cint, 1::Cint)::Cint)
    deterministic && check(@ccall lib.miopenSetConvolutionAttribute(descriptor[]::Object,
        ATTRIBUTE_DETERMINISTIC::Cint, 1::Cint)::Cint)
    descriptor[]
end

function main(shape, filter, deterministic)
    channels, side = 8 * (1 + shape % 16), 16 + shape ÷ 16
    handle, workspace, found, best = Ref{Object}(), Ref{Csize_t}(), Ref{Cint}(), Ref{Choice}()
    data = zeros(Cfloat, 16)

    check(@ccall lib.miopenCreate(handle::Ref{Object})::Cint)
    x, w, y = tensor(2, channels, side, side), tensor(16, channels, filter, filter), tensor(2, 16, side, side)
    conv = convolution(filter ÷ 2, deterministic)
    check(@ccall lib.miopenConvolutionForwardGetWorkSpaceSize(handle[]::Object, w::Object, x::Object, conv::Object,
        y::Object, workspace::Ref{Csize_t})::Cint)
    check(@ccall lib.miopenFindConvolutionForwardAlgorithm(handle[]::Object, x::Object, data::Object, w::Object,
        data::Object, conv::Object, y::Object, data::Object, 1::Cint, found::Ref{Cint}, best::Ref{Choice},
        data::Object, workspace[]::Csize_t, false::Bool)::Cint)
    println("best=", best[].time)
end

main(parse(Int, ARGS[1]), parse(Int, ARGS[2]), "deterministic" in ARGS)
