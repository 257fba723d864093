import java.io.File;
import java.io.FileOutputStream;
import java.io.OutputStream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hdfs.MiniDFSCluster;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.server.MiniYARNCluster;

/** Runs HDFS and YARN on 127.0.0.1 until its standard input closes. Its argument becomes HADOOP_CONF_DIR. */
public class MiniCluster {
  public static void main(String[] arguments) throws Exception {
    // The daemons' threads would keep a failed start alive.
    Thread.currentThread().setUncaughtExceptionHandler((thread, error) -> {
      error.printStackTrace();
      System.exit(1);
    });
    File folder = new File(arguments[0]);
    Configuration conf = new YarnConfiguration();
    String[][] settings = {
      {"hdfs.minidfs.basedir", new File(folder, "hdfs").getPath()},
      {"hadoop.tmp.dir", new File(folder, "tmp").getPath()},
      {"yarn.resourcemanager.hostname", "127.0.0.1"},
      {"yarn.resourcemanager.bind-host", "127.0.0.1"},
      {"yarn.nodemanager.bind-host", "127.0.0.1"},
      // Without these, applications stay ACCEPTED.
      {"yarn.scheduler.capacity.root.queues", "default"},
      {"yarn.scheduler.capacity.root.default.capacity", "100"},
      {"yarn.scheduler.capacity.maximum-am-resource-percent", "1.0"},
      {"yarn.nodemanager.disk-health-checker.max-disk-utilization-per-disk-percentage", "100"},
      {"yarn.minicluster.yarn.nodemanager.resource.memory-mb", "20480"},
      {"yarn.scheduler.maximum-allocation-mb", "8192"},
      {"yarn.resourcemanager.nodemanagers.heartbeat-interval-ms", "100"},
      {"yarn.nodemanager.user-home-dir", "/dev/null"},
    };
    for (String[] setting : settings) {
      conf.set(setting[0], setting[1]);
    }
    MiniDFSCluster hdfs = new MiniDFSCluster.Builder(conf).numDataNodes(1).build();
    hdfs.waitActive();
    MiniYARNCluster yarn = new MiniYARNCluster("kcenter-spark", 1, 1, 1);
    yarn.init(conf);
    yarn.start();
    // start() can return before the ResourceManager has its port.
    while (yarn.getConfig().get(YarnConfiguration.RM_ADDRESS).endsWith(":0")) {
      Thread.sleep(100);
    }
    yarn.waitForNodeManagersToConnect(60_000);

    Configuration client = new Configuration(false);
    client.set("fs.defaultFS", hdfs.getURI().toString());
    client.set("dfs.replication", "1");
    for (String key : new String[] {YarnConfiguration.RM_ADDRESS, YarnConfiguration.RM_SCHEDULER_ADDRESS, YarnConfiguration.RM_WEBAPP_ADDRESS}) {
      client.set(key, yarn.getConfig().get(key));
    }
    try (OutputStream out = new FileOutputStream(new File(folder, "conf/core-site.xml"))) {
      client.writeXml(out);
    }
    try (OutputStream out = new FileOutputStream(new File(folder, "conf/yarn-site.xml"))) {
      client.writeXml(out);
    }
    System.out.println("READY " + hdfs.getURI());
    while (System.in.read() >= 0) {}
    yarn.stop();
    hdfs.shutdown();
    System.exit(0);
  }
}
