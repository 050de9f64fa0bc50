import gdcm
import nibabel
import numpy as np
import pydicom
import pytest
from pydicom.dataset import Dataset, FileMetaDataset

from frugan.data import read
from frugan.errors import FruganError

AXIAL = [1, 0, 0, 0, 1, 0]


def dataset(**tags):
    result = Dataset()
    for keyword, value in tags.items():
        setattr(result, keyword, value)
    return result


def save_dicom(path, pixels, photometric="MONOCHROME2", bits=12, compress=False, **tags):
    file = dataset(**{"SOPClassUID": pydicom.uid.CTImageStorage, "SeriesInstanceUID": "1.2.3"} | tags)
    file.file_meta = FileMetaDataset()
    file.set_pixel_data(np.ascontiguousarray(pixels), photometric, bits)
    if compress:
        file.compress(pydicom.uid.RLELossless)
    path.parent.mkdir(parents=True, exist_ok=True)
    file.save_as(path, enforce_file_format=True)
    return path


def save_series(folder, slices, **tags):
    for index, pixels in enumerate(slices):
        place = {"ImagePositionPatient": [0, 0, index], "ImageOrientationPatient": AXIAL}
        save_dicom(folder / f"{index}.dcm", pixels, **place, **tags)


def save_nifti(path, volume, steps=(1, 1, 1)):
    path.parent.mkdir(parents=True, exist_ok=True)
    nibabel.save(nibabel.Nifti1Image(volume, np.diag([*steps, 1.0])), path)
    return path


@pytest.fixture
def scan(noise):
    return lambda *shape: noise(*shape, high=4096, dtype=np.uint16)


@pytest.mark.parametrize("bits", [12, 16])
@pytest.mark.parametrize("compress", [False, True])
def test_an_intercept_gives_hounsfield_units(tmp_path, scan, bits, compress):
    stored = scan(8, 8)
    tags = {"RescaleSlope": 1, "RescaleIntercept": -1024, "WindowCenter": 40, "WindowWidth": 80}
    images = read(save_dicom(tmp_path / "a.dcm", stored, bits=bits, compress=compress, **tags)).images
    assert images.dtype == np.int16
    assert np.array_equal(images[0, ..., 0], stored.astype(int) - 1024)


def test_each_slice_has_its_own_slope(tmp_path, scan):
    stored = scan(8, 8)
    for number, slope in enumerate((1, 0.25)):
        save_dicom(tmp_path / f"{number}.dcm", stored, RescaleSlope=slope, RescaleIntercept=0, InstanceNumber=number)
    assert np.array_equal(read(tmp_path).images[..., 0], [stored, stored / 4])


def test_padding_outside_a_ct_circle_is_air(tmp_path):
    stored = np.array([[-2000, 0], [1024, 2024]], np.int16)
    path = save_dicom(tmp_path / "a", stored, bits=16, Modality="CT", RescaleSlope=1, RescaleIntercept=-1024)
    file = pydicom.dcmread(path)
    file.add_new("PixelPaddingValue", "SS", -2000)
    file.save_as(path)
    assert read(path).images.ravel().tolist() == [-1024, -1024, 0, 1000]


def test_monochrome1_equals_its_monochrome2_twin(tmp_path, scan):
    stored = scan(8, 12)
    inverted = read(save_dicom(tmp_path / "1.dcm", 4095 - stored, "MONOCHROME1"))
    assert np.array_equal(inverted.images, read(save_dicom(tmp_path / "2.dcm", stored)).images)
    assert np.array_equal(inverted.images[0, ..., 0], stored)


def test_a_series_with_shuffled_names_and_no_suffix_is_found_and_put_in_spatial_order(tmp_path, scan):
    slices = scan(5, 8, 8)
    for index, name in enumerate(["IM3", "1.2.840.77", "z", "IM0", "00004"]):
        place = {"ImagePositionPatient": [0, 0, 2.5 * index - 5], "ImageOrientationPatient": AXIAL}
        save_dicom(tmp_path / name, slices[index], InstanceNumber=index * 3 % 5, **place)
    save_dicom(tmp_path / "scout", scan(9, 9), ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"])
    images = read(tmp_path)
    assert np.array_equal(images.images[..., 0], slices)
    assert set(images.groups) == {0}
    assert images.survey.ignored == ("scout",)


def test_an_enhanced_file_gives_each_frame_its_place_and_units(tmp_path, scan):
    slices = scan(3, 8, 8)
    shared = dataset(
        PlaneOrientationSequence=[dataset(ImageOrientationPatient=AXIAL)],
        PixelValueTransformationSequence=[dataset(RescaleSlope=1, RescaleIntercept=-1024)],
    )
    frames = [dataset(PlanePositionSequence=[dataset(ImagePositionPatient=[0, 0, -z])]) for z in range(3)]
    save_dicom(
        tmp_path / "a.dcm", slices, SharedFunctionalGroupsSequence=[shared], PerFrameFunctionalGroupsSequence=frames
    )
    assert np.array_equal(read(tmp_path).images[..., 0], slices[::-1].astype(int) - 1024)


def test_a_cut_slice_is_named_and_can_be_skipped_alone(tmp_path, scan):
    slices = scan(3, 32, 32)
    save_series(tmp_path, slices)
    (tmp_path / "1.dcm").write_bytes((tmp_path / "1.dcm").read_bytes()[:-500])
    (tmp_path / "3.dcm").write_bytes(b"")
    with pytest.raises(FruganError, match=r"(?s)1\.dcm.*3\.dcm"):
        read(tmp_path)
    assert np.array_equal(read(tmp_path, skip_unreadable=True).images[..., 0], slices[::2])


@pytest.mark.parametrize("axis", ["axial", "coronal", "sagittal"])
def test_one_volume_however_stored_gives_equal_slices(tmp_path, scan, axis):
    ras = scan(6, 7, 8)
    original = nibabel.Nifti1Image(ras, np.eye(4))
    for codes in ("RAS", "LPS", "PSR", "ILA"):
        turn = nibabel.orientations.ornt_transform(*map(nibabel.orientations.axcodes2ornt, ("RAS", codes)))
        nibabel.save(original.as_reoriented(turn), tmp_path / f"{codes}.nii.gz")
    save_series(tmp_path / "axial", ras[::-1, ::-1].T)
    for right in range(6):
        place = {"ImagePositionPatient": [-right, 0, 0], "ImageOrientationPatient": [0, 1, 0, 0, 0, -1]}
        save_dicom(tmp_path / "sagittal" / f"{right}.dcm", ras[right, ::-1, ::-1].T, **place)
    expected = {
        "axial": [ras[::-1, ::-1, up].T for up in range(8)],
        "coronal": [ras[::-1, forward, ::-1].T for forward in range(7)],
        "sagittal": [ras[right, ::-1, ::-1].T for right in range(6)],
    }[axis]
    for path in tmp_path.iterdir():
        assert np.array_equal(read(path, axis=axis).images[..., 0], expected), path.name


def test_a_ball_in_thick_slices_is_round_and_the_air_around_it_is_dropped(tmp_path, noise):
    right, forward, up = np.mgrid[-20:21, -20:21, -40:41:2]
    volume = np.where(right**2 + forward**2 + up**2 < 15**2, 1000, noise(41, 41, 41, high=30, dtype=np.int16)).astype(
        np.int16
    )
    path = save_nifti(tmp_path / "a.nii", volume, steps=(1, 1, 2))
    assert len(read(path)) == 15
    middle = read(path, axis="coronal", size=(82, 82)).images[14, ..., 0] > 500
    assert middle.any(0).sum() == pytest.approx(middle.any(1).sum(), abs=2)


def test_nifti_scaling_time_and_nan(tmp_path, scan):
    stored = scan(5, 6, 7, 2)
    image = nibabel.Nifti2Image(stored, np.diag([-1, -1, 1, 1.0]))
    image.header.set_slope_inter(0.5, -10)
    nibabel.save(image, tmp_path / "scaled.nii")
    assert np.array_equal(read(tmp_path / "scaled.nii").images.reshape(2, 7, 6, 5), stored.T * 0.5 - 10)
    masked = np.where(stored[..., 0] < 500, np.nan, stored[..., 0]).astype(np.float32)
    path = save_nifti(tmp_path / "masked.nii", masked, steps=(-1, -1, 1))
    assert np.array_equal(read(path).images[..., 0], np.nan_to_num(masked).T)


@pytest.mark.parametrize(
    ("paths", "classes", "groups"),
    [
        ("ann.nii bob.nii", (), 2),
        ("ann_t1.nii ann_t2.nii bob_t1.nii bob_t2.nii", (), 2),
        ("IXI002-Guys-0828-T1.nii IXI002-Guys-0828-T2.nii IXI012-HH-1211-T1.nii", (), 2),
        ("lung_001_0000.nii lung_001_0001.nii lung_002_0000.nii", (), 2),
        ("2021_001.nii 2021_002.nii ADNI_002_S_0295.nii ADNI_002_S_0413.nii", (), 4),
        ("ann/t1.nii ann/flair.nii bob/t1.nii bob/flair.nii", (), 2),
        ("ann/ann_x.nii ann/ann_y.nii bob/bob_x.nii bob/bob_y.nii", (), 2),
        ("ann/head.nii ann/neck.nii bob/head.nii bob/neck.nii", (), 2),
        ("ann/scan1.nii ann/scan2.nii bob/scan1.nii bob/scan2.nii", (), 2),
        ("ann/2020/t1.nii ann/2021/t1.nii bob/2020/t1.nii bob/2021/t1.nii", (), 2),
        ("sub-01/anat/sub-01_T1w.nii sub-01/func/sub-01_bold.nii sub-02/anat/sub-02_T1w.nii", (), 2),
        ("ill/ann.nii ill/bob.nii well/cy.nii well/di.nii", ("ill", "well"), 4),
        ("ill/ann/t1.nii ill/bob/t1.nii well/cy/t1.nii well/di/t1.nii", ("ill", "well"), 4),
        ("train/ill/p01.nii train/well/p02.nii test/ill/p03.nii test/well/p04.nii", ("ill", "well"), 4),
        ("imagesTr/a_1.nii imagesTr/a_2.nii labelsTr/a_1.nii labelsTr/a_2.nii", (), 2),
        ("ann/ bob/", (), 2),
        ("ann/head/ ann/neck/ bob/head/ bob/neck/", (), 2),
        ("ill/ann/ ill/bob/ well/cy/ well/di/", ("ill", "well"), 4),
    ],
)
def test_subjects_are_groups_and_never_classes(tmp_path, scan, paths, classes, groups):
    for path in paths.split():
        if path.endswith("/"):
            save_series(tmp_path / path, scan(2, 5, 5), PatientID="anonymous")
        else:
            save_nifti(tmp_path / path, scan(5, 5, 2))
    images = read(tmp_path)
    assert (images.classes, len(set(images.groups))) == (classes, groups)
    assert not {"ann", "bob"} & set(" ".join(images.notes).split())


def test_a_patient_id_joins_folders_and_a_table_labels_single_slices(tmp_path, scan):
    for folder, patient in [("a", "7"), ("b", "7"), ("c", "8")]:
        save_series(tmp_path / folder, scan(2, 5, 5), PatientID=patient)
    (tmp_path / "metadata.csv").write_text("file_name,label\na,clear\nb,clear\nc/0.dcm,clear\nc/1.dcm,nodule\n")
    images = read(tmp_path)
    assert images.groups.tolist() == [0, 0, 0, 0, 1, 1]
    assert images.labels.tolist() == [0, 0, 0, 0, 0, 1]


def test_scans_on_unlike_scales_are_pointed_out(tmp_path, scan):
    for name, divisor, noted in [("a", 1, False), ("b", 2, False), ("c", 40, True)]:
        save_nifti(tmp_path / f"{name}.nii", scan(5, 5, 2) // divisor)
        assert any("fourfold" in note for note in read(tmp_path).notes) == noted


@pytest.mark.parametrize("syntax", ["JPEGLosslessProcess14_1", "JPEGLSLossless", "JPEG2000Lossless"])
def test_hospital_compressions_give_the_same_pixels(tmp_path, scan, syntax):
    stored, reader, change, writer = (
        scan(32, 32),
        gdcm.ImageReader(),
        gdcm.ImageChangeTransferSyntax(),
        gdcm.ImageWriter(),
    )
    reader.SetFileName(str(save_dicom(tmp_path / "plain.dcm", stored, bits=16)))
    assert reader.Read()
    change.SetTransferSyntax(gdcm.TransferSyntax(getattr(gdcm.TransferSyntax, syntax)))
    change.SetInput(reader.GetImage())
    assert change.Change()
    writer.SetFileName(str(tmp_path / "packed.dcm"))
    writer.SetFile(reader.GetFile())
    writer.SetImage(change.GetOutput())
    assert writer.Write() and pydicom.dcmread(tmp_path / "packed.dcm").file_meta.TransferSyntaxUID.is_compressed
    assert np.array_equal(read(tmp_path / "packed.dcm").images[0, ..., 0], stored)
