"""The benchmark's counts, against a program that is small enough to count by hand."""

from benchmarks.kernels import CompiledText

HLO = """
%write (all: f32[100,8], row: f32[1,8], at: s32[]) -> f32[100,8] {
  %all = f32[100,8]{1,0} parameter(0)
  %row = f32[1,8]{1,0} parameter(1)
  %at = s32[] parameter(2)
  ROOT %new = f32[100,8]{1,0} dynamic-update-slice(%all, %row, %at, %at)
}

%condition (state: (f32[100,8], f32[1,8], s32[])) -> pred[] {
  %state = (f32[100,8]{1,0}, f32[1,8]{1,0}, s32[]) parameter(0)
  %t = s32[] get-tuple-element(%state), index=2
  ROOT %more = pred[] compare(%t, %t), direction=LT
}

%body (state: (f32[100,8], f32[1,8], s32[])) -> (f32[100,8], f32[1,8], s32[]) {
  %state = (f32[100,8]{1,0}, f32[1,8]{1,0}, s32[]) parameter(0)
  %all = f32[100,8]{1,0} get-tuple-element(%state), index=0
  %row = f32[1,8]{1,0} get-tuple-element(%state), index=1
  %t = s32[] get-tuple-element(%state), index=2
  %new = f32[100,8]{1,0} fusion(%all, %row, %t), kind=kLoop, calls=%write
  ROOT %next = (f32[100,8]{1,0}, f32[1,8]{1,0}, s32[]) tuple(%new, %row, %t)
}

ENTRY %main (state: (f32[100,8], f32[1,8], s32[]), x: f32[4,4]) -> f32[4,4] {
  %state = (f32[100,8]{1,0}, f32[1,8]{1,0}, s32[]) parameter(0)
  %x = f32[4,4]{1,0} parameter(1)
  %loop = (f32[100,8]{1,0}, f32[1,8]{1,0}, s32[]) while(%state), condition=%condition, body=%body
  ROOT %product = (f32[4,4]{1,0}, s8[33554432]{0}) custom-call(%x, %x), custom_call_target="__cublas$gemm"
}
"""


def test_an_open_loop_a_write_in_place_and_a_product():
    write, condition, product = 32 + 4 + 32, 4 + 4 + 1, 3 * 64
    assert CompiledText(HLO).count([10]) == (10 + 11 + 1, 11, 10 * write + 11 * condition + product)


def test_a_loop_in_a_named_scope_has_its_own_trips():
    named = HLO.replace("body=%body", 'body=%body, metadata={op_name="jit(f)/vmap(chunks)/while"}')
    assert CompiledText(named).count([10], {"chunks": 2})[:2] == (2 + 3 + 1, 3)


def test_a_loop_of_known_length_asks_the_host_nothing():
    known = HLO.replace("body=%body", 'body=%body, backend_config={"known_trip_count":{"n":"3"}}')
    assert CompiledText(known).count([])[:2] == (3 + 1, 0)
