<PlusConfiguration version="2.1">
  <DataCollection StartupDelaySec="1.0">
    <DeviceSet Name="needlesight" Description="A frame grabber's pictures on port 18944" />
    <!-- A Windows frame grabber. Put your scanner's device here. -->
    <Device Id="VideoDevice" Type="MmfVideo" CaptureDeviceId="0" FrameSize="640 480" VideoFormat="YUY2">
      <DataSources>
        <DataSource Type="Video" Id="Video" PortUsImageOrientation="MF" ImageType="BRIGHTNESS" />
      </DataSources>
      <OutputChannels>
        <OutputChannel Id="VideoStream" VideoDataSourceId="Video" />
      </OutputChannels>
    </Device>
  </DataCollection>
  <PlusOpenIGTLinkServer ListeningPort="18944" OutputChannelId="VideoStream" MaxNumberOfIgtlMessagesToSend="1"
      MaxTimeSpentWithProcessingMs="50" SendValidTransformsOnly="true">
    <DefaultClientInfo>
      <MessageTypes>
        <Message Type="IMAGE" />
      </MessageTypes>
      <ImageNames>
        <Image Name="Image" EmbeddedTransformToFrame="Image" />
      </ImageNames>
    </DefaultClientInfo>
  </PlusOpenIGTLinkServer>
</PlusConfiguration>
