"""Take the manual's pictures of the page, with made-up patients. It needs Chromium, or `CUPDASK_BROWSER`."""

import io
import os
import shutil
import subprocess
import sys
from pathlib import Path

from PIL import Image
from playwright.sync_api import Locator, Page, expect, sync_playwright

IMAGES = Path(__file__).parent / "images"
TYPED_LINES = ("KRAS p.Gly12Cys 31%", "CDKN2A/B loss", "MSI-High", "No ALK fusion", "CK7+")
WEEK = {
    "Case 1": ("KRAS G12C", "STK11 E199*", "KEAP1 G333C", "TP53 R273L"),
    "Case 2": ("APC R1450*", "APC R876*", "KRAS G12D", "TP53 R175H"),
    "Case 3": ("KRAS G12R", "TP53 R248Q", "CDKN2A loss", "SMAD4 R361H"),
    "Case 4": ("TMPRSS2::ERG", "PTEN loss", "AR amplification"),
    "Case 5": ("TP53 R273H", "CCNE1 amplification"),
    "Case 6": ("PIK3CA H1047R", "CDH1 Q23*", "ESR1 D538G"),
    "Case 7": ("BRAF V600E", "TERT promoter"),
    "Case 8": ("TP53 R282W", "EGFR pending review"),
}


def save(part: Page | Locator, name: str) -> None:
    picture = Image.open(io.BytesIO(part.screenshot())).convert("RGB")
    picture.quantize(256, dither=Image.Dither.NONE).save(IMAGES / f"{name}.png", optimize=True)


def take_pictures(page: Page) -> None:
    verdict = page.locator(".verdict:visible")

    def press(name: str) -> None:
        page.get_by_role("button", name=name, exact=True).click()

    press("Liver lesion")
    expect(verdict).to_contain_text("Lung adenocarcinoma")
    save(page, "serve-patient")
    save(verdict, "verdict-called")

    page.locator("#patient-histology").fill("melanoma")
    page.locator("#patient-histology").blur()
    expect(verdict).to_contain_text("histology")
    save(verdict, "verdict-refused")

    page.set_viewport_size({"width": 1366, "height": 1600})
    press("New patient")
    press("Ascites")
    expect(verdict).to_contain_text("but a call needs")
    save(page.locator(".report:visible"), "patient-report")
    save(verdict, "verdict-unsure")

    press("New patient")
    for line in TYPED_LINES:
        page.locator(".typed").last.fill(line)
    page.locator("#complete").check()
    expect(verdict).to_be_visible()
    save(page.locator("#patient-view form section").first, "serve-lines")

    page.set_viewport_size({"width": 1366, "height": 860})
    page.get_by_role("link", name="A week's cases").click()
    rows = "".join(f"{case},{finding}\n" for case, findings in WEEK.items() for finding in findings)
    table = f"sample,finding\n{rows}".encode()
    page.set_input_files("#week-files", {"name": "made-up-findings.csv", "mimeType": "text/csv", "buffer": table})
    press("Answer for all")
    expect(page.get_by_role("button", name="Download all")).to_be_visible()
    save(page, "serve-week")


if __name__ == "__main__":
    expect.set_options(timeout=60_000)
    command = [sys.executable, "-m", "cupdask", "serve", "--port", "0", "--workers", "1"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, encoding="utf-8") as server, sync_playwright() as playwright:
        try:
            program = shutil.which(os.environ.get("CUPDASK_BROWSER", "chromium"))
            tab = playwright.chromium.launch(executable_path=program).new_page(viewport={"width": 1366, "height": 860})
            assert server.stdout
            tab.goto(server.stdout.readline().strip())
            take_pictures(tab)
        finally:
            server.terminate()
