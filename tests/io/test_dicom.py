import numpy as np
import pydicom
import pytest
from pydicom.uid import RLELossless, UltrasoundMultiFrameImageStorage, generate_uid

import needlesight as ns
from needlesight.io.recordings import open_recording


def dataset(**values):
    made = pydicom.Dataset()
    made.update(values)
    return made


def region(box, cm=0.01, kind=1, flat=1):
    corners = ("RegionLocationMinX0", "RegionLocationMinY0", "RegionLocationMaxX1", "RegionLocationMaxY1")
    units = {"PhysicalUnitsXDirection": 3, "PhysicalUnitsYDirection": 3, "PhysicalDeltaX": cm, "PhysicalDeltaY": cm}
    return dataset(RegionSpatialFormat=flat, RegionDataType=kind, **dict(zip(corners, box, strict=True)), **units)


def write(path, pixels, kind="MONOCHROME2", rle=False, **values):
    made = dataset(
        SOPClassUID=UltrasoundMultiFrameImageStorage, PatientName="Secret^Name", PatientID="SECRET1", **values
    )
    made.set_pixel_data(pixels, kind, 8)
    if rle:
        made.compress(RLELossless)
    made.save_as(path, enforce_file_format=True)
    return path


STACK = np.random.default_rng(0).integers(255, size=(3, 60, 80), dtype=np.uint8)


@pytest.mark.parametrize(
    ("regions", "spacing", "bounds"),
    [
        ([region((0, 50, 79, 59), 0.5, 10, 4), region((10, 5, 69, 44))], 0.1, (10, 5, 60, 40)),
        ([region((10, 5, 80, 60))], 0.1, (10, 5, 70, 55)),
        ([region((10, 5, 150, 100))], None, None),
        ([region((0, 0, 39, 59)), region((40, 0, 79, 59))], 0.1, (0, 0, 80, 60)),
        ([region((0, 0, 34, 59)), region((35, 0, 79, 59), 0.02)], 0.2, (35, 0, 45, 60)),
        ([], None, None),
    ],
)
def test_the_scale_is_the_tissue_regions_or_none(tmp_path, regions, spacing, bounds):
    frame = next(iter(ns.open(write(tmp_path / "a", STACK, SequenceOfUltrasoundRegions=regions))))
    assert frame.spacing_mm == (spacing and pytest.approx((spacing, spacing))) and frame.bounds == bounds


@pytest.mark.parametrize(
    ("timing", "times"),
    [({"FrameTime": 40}, [0, 0.04, 0.08]), ({"FrameTimeVector": [0, 30, 50]}, [0, 0.03, 0.08]), ({}, [None] * 3)],
)
def test_times(tmp_path, timing, times):
    assert [frame.time_s for frame in ns.open(write(tmp_path / "a", STACK, **timing))] == pytest.approx(times)


def test_a_series_is_read_by_number_and_each_file_has_its_own_zoom(tmp_path):
    series = generate_uid()
    for name, n in zip("abc", (2, 0, 1), strict=True):
        regions = [region((0, 0, 79, 59), 0.01 * (n + 1))]
        write(
            tmp_path / name,
            STACK[n],
            SeriesInstanceUID=series,
            InstanceNumber=n + 1,
            SequenceOfUltrasoundRegions=regions,
        )
    (tmp_path / "notes.txt").write_text("stray")
    frames = list(ns.open(tmp_path))
    assert np.array_equal([frame.pixels for frame in frames], STACK)
    assert [frame.spacing_mm[0] for frame in frames] == pytest.approx([0.1, 0.2, 0.3])


def test_clips_in_one_folder_do_not_run_into_each_other(tmp_path):
    for name in "ab":
        write(tmp_path / name, STACK, FrameTime=40)
    assert [frame.starts_clip for frame in ns.open(tmp_path)] == [True, False, False] * 2


def test_the_same_pixels_give_the_same_result_in_every_container(tmp_path, scan):
    import av
    import nrrd
    import SimpleITK as sitk
    from PIL import Image

    stack = np.array([frame.pixels for frame, _ in scan(frames=4)])
    write(tmp_path / "plain", stack, SequenceOfUltrasoundRegions=[region((0, 0, 379, 399))])
    write(tmp_path / "rle.DCM", np.stack([stack] * 3, -1), "RGB", rle=True)
    write(tmp_path / "inverse.dcm", 255 - stack, "MONOCHROME1")
    np.save(tmp_path / "float.npy", stack / 255)
    deep = [Image.fromarray(frame.astype(np.uint16) * 257) for frame in stack]
    deep[0].save(tmp_path / "pages.TIF", save_all=True, append_images=deep[1:])
    sitk.WriteImage(sitk.GetImageFromArray(stack), tmp_path / "stack.mha", True)
    nrrd.write(str(tmp_path / "stäck.nrrd"), stack, {"Seq_Frame0000_Status": "OK"}, index_order="C")
    with av.open(tmp_path / "lossless.mkv", "w") as container:
        stream = container.add_stream("ffv1", 25, width=380, height=400, pix_fmt="gray")
        for picture in (*(av.VideoFrame.from_ndarray(frame, "gray") for frame in stack), None):
            container.mux(stream.encode(picture))

    def needles(frames):
        locator = ns.Locator()
        return [locator.update(frame).needle for frame in frames]

    expected = needles(stack)
    assert any(expected)
    assert {path.name: needles(ns.open(path)) == expected for path in tmp_path.iterdir()} == dict.fromkeys(
        (path.name for path in tmp_path.iterdir()), True
    )


@pytest.mark.parametrize("rle", [False, True])
def test_a_cut_file_keeps_its_good_frames_and_leaks_nothing(tmp_path, command, rows, rle):
    path = write(tmp_path / "cine", np.repeat(STACK, 3, 0), rle=rle)
    path.write_bytes(path.read_bytes()[:-7000])
    done = command("locate", path, "--out", tmp_path / "out", "--plus")
    assert done.returncode == 1 and "partial: they stop after frame 6" in done.stderr
    assert len(rows(tmp_path / "out/needle.csv")) == 7 and "partial" in (tmp_path / "out/report.html").read_text()
    written = (
        b"".join(file.read_bytes() for file in (tmp_path / "out").iterdir()) + (done.stdout + done.stderr).encode()
    )
    assert b"secret" not in written.lower() and b'"partial": true' in written


def test_a_huge_header_is_refused(tmp_path):
    made = pydicom.dcmread(write(tmp_path / "a", STACK))
    made.Rows = made.Columns = 60000
    made.save_as(tmp_path / "a")
    with pytest.raises(ns.InputError, match="60000 × 60000"):
        open_recording(tmp_path / "a")


def test_real_files_have_the_right_scale_or_none(shared):
    scales = {path.name: next(iter(ns.open(path))).spacing_mm for path in (shared / "data/formats/dicom").iterdir()}
    assert {name: round(scale[0], 3) for name, scale in scales.items() if scale} == {
        "JPGLosslessP14SV1_1s_1f_8b.dcm": 0.255,
        "OBXXXX1A_rle_2frame.dcm": 0.262,
        "gdcm-US-ALOKA-16.dcm": 0.383,
    }


def test_a_stream_that_would_abort_the_decoder_is_one_clear_error(tmp_path, capfd):
    made = pydicom.dcmread(write(tmp_path / "a", STACK[0], rle=True))
    made.file_meta.TransferSyntaxUID = pydicom.uid.JPEGLosslessSV1
    made.PixelData = pydicom.encaps.encapsulate([b"\xff\xd8" + STACK.tobytes()])
    made.save_as(tmp_path / "a")
    with pytest.raises(ns.InputError, match="damaged"):
        list(ns.open(tmp_path / "a"))
    assert capfd.readouterr().err == ""
