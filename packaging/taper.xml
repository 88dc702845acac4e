<?xml version="1.0" encoding="UTF-8"?>
<mime-info xmlns="http://www.freedesktop.org/standards/shared-mime-info">
  <mime-type type="application/x-taper-study">
    <comment>Taper study</comment>
    <glob pattern="*.taper"/>
  </mime-type>
</mime-info>
